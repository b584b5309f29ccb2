// Lets only a few requests be undecided at a time, so that no flood builds a backlog in the store.
// Admins and renewals have shares of their own, and the other users take turns by uid.
#pragma once

#include <array>

#include "agent/core/fair_queue.h"
#include "agent/fleet/record/record_update.h"

namespace nodelock::fleet {

class Admission {
 public:
  void add(Asked asked);
  /// Returns the next request that may be decided. It counts as undecided until settle().
  std::optional<Asked> next(BootTime now);
  /// The request has been answered, or waits for its lock, or was withdrawn. Returns whether it had
  /// not been admitted yet.
  bool settle(core::Ticket ticket);

 private:
  struct Share {
    std::size_t most = 0;
    bool admin = false;
    std::size_t undecided = 0;
    core::FairQueue<core::Ticket> waiting;
  };

  /// For the renewals of admins, their other requests, the renewals of users, and the rest.
  std::array<Share, 4> shares_{{{256, true}, {64, true}, {32, false}, {8, false}}};
  std::map<core::Ticket, Asked> waiting_;
  std::map<core::Ticket, std::size_t> undecided_;  ///< with the number of its share
};

}  // namespace nodelock::fleet
