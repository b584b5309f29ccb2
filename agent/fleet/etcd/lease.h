// The lease that this agent's waiters are on, so that those of a vanished agent leave the queues.
//
// An election gives a lease its whole TTL again. That only delays the news: a head of a queue that
// does not claim its turn is removed all the same.
#pragma once

#include "agent/fleet/etcd/link.h"
#include "protocol/base/back_off.h"

namespace nodelock::fleet {

class Lease {
 public:
  explicit Lease(Link& link) : link_(link) {}

  /// Returns 0 while there is none. When it changes, the keys on the old lease are gone.
  kv::LeaseId id() const { return id_; }
  /// For when etcd says that it does not know the lease.
  void forget(kv::LeaseId lease) { id_ = id_ == lease ? 0 : id_; }
  /// Returns why etcd has just refused to grant one, if it has.
  const std::optional<Error>& refusal() const { return refusal_; }
  /// Gets a lease and keeps it alive while it is `wanted`. Returns when to call this again.
  BootTime keep(bool wanted, BootTime now);

 private:
  void on_reply(const kv::Reply& reply, BootTime sent);

  Link& link_;
  kv::LeaseId id_ = 0;
  BootTime renewed_at_;
  std::optional<Error> refusal_;
  BackOff back_off_{1s};
  Call call_;
};

}  // namespace nodelock::fleet
