// Finds out whether another running agent has this node's id, as the clone of a machine does.
//
// Every agent watches its node's challenge key, and deletes it when another agent has written it.
// So if the key is still there half a second after this agent wrote it, there is no other.
#pragma once

#include "agent/fleet/core/store.h"
#include "agent/fleet/etcd/link.h"
#include "protocol/base/back_off.h"

namespace nodelock::fleet {

class DuplicateCheck {
 public:
  /// It makes a first check at once, so that a restart has its answer before anyone asks.
  DuplicateCheck(Link& link, const BootTime& now, std::string key, std::uint64_t agent);

  /// The result of the last check. Its `as_of` is a revision of etcd.
  const std::optional<store::DuplicateFinding>& finding() const { return last_; }
  void forget_finding() { last_.reset(); }
  /// Has a new check made, unless one is under way.
  void ask() { wanted_ = wanted_ || state_ == State::idle; }
  /// Returns when to call this again.
  BootTime step();
  /// Returns true once, after a check has found a duplicate.
  bool take_alarm() { return std::exchange(alarm_, false); }

 private:
  enum class State : std::uint8_t { idle, writing, waiting, judging };

  void on_challenge(const kv::Reply& reply);
  void on_written(const kv::Reply& reply);
  void on_judged(const kv::Reply& reply);

  Link& link_;
  const BootTime& now_;
  std::string key_;
  std::string own_value_;

  State state_ = State::idle;
  bool wanted_ = true;
  bool alarm_ = false;
  store::DuplicateFinding running_;
  std::optional<store::DuplicateFinding> last_;
  BootTime judge_at_;
  BackOff back_off_{1s};
  Call call_;

  BackOff watch_back_off_{20s};
  Call watch_;
  Call protest_;
};

}  // namespace nodelock::fleet
