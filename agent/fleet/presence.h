// How agents know that each other's waiters are still there: a key on a lease.
//
// An election gives a lease its whole TTL again. That only delays the news; a waiter that does not
// claim its turn is dropped all the same.
#pragma once

#include <memory>
#include <optional>
#include <vector>

#include "agent/fleet/etcd/etcd.h"
#include "agent/fleet/record.h"

namespace nodelock::fleet {

class Presence {
 public:
  Presence(Etcd& etcd, const Keys& keys) : etcd_(etcd), keys_(keys) {}

  /// Call it in every turn in which this agent has waiters, or is about to.
  void want();
  /// The lease for this agent's key; 0 until there is one.
  std::int64_t lease() const { return lease_; }
  void poll();
  std::optional<BootTime> wake_at() const;

  /// What the last poll() learnt: who has vanished, or that news may have been missed.
  const std::vector<std::uint64_t>& vanished() const { return vanished_; }
  bool has_gap() const { return gap_; }

 private:
  void poll_watch();

  Etcd& etcd_;
  const Keys& keys_;
  std::int64_t lease_ = 0;
  bool wanted_ = false;
  BootTime wanted_at_;
  BootTime due_;
  std::unique_ptr<Call> call_;
  std::unique_ptr<Call> watch_;
  std::vector<std::uint64_t> vanished_;
  bool gap_ = false;
};

}  // namespace nodelock::fleet
