// The check for a duplicate agent, on etcd. An agent protests by deleting the challenge's key.
#pragma once

#include "agent/fleet/etcd/link.h"
#include "agent/fleet/notes/duplicate_check.h"

namespace nodelock::fleet {

class Challenge {
 public:
  /// It makes a first check at once, so that a restart has its answer before anyone asks.
  Challenge(Link& link, const BootTime& now, std::string key, std::uint64_t agent);

  /// Returns when to call this again.
  BootTime step();

  DuplicateCheck check;  ///< the `as_of` of its finding is a revision of etcd

 private:
  void on_change(const kv::Reply& reply);
  void on_reply(DuplicateCheck::Move move, const kv::Reply& reply);

  Link& link_;
  const BootTime& now_;
  std::string key_;
  std::string own_value_;
  kv::Revision written_ = 0;
  BackOff watch_back_off_{20s};
  Call call_;
  Call watch_;
  Call protest_;
};

}  // namespace nodelock::fleet
