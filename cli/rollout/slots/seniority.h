// Of the nodes that lack nothing but a slot, the one that has needed its reboot longest goes first.
// The others leave a free slot alone, but only for a few seconds, since their rows may be stale.
#pragma once

#include "cli/rollout/slots/census.h"

namespace nodelock::rollout {

/// While its groups stay full, a waiting node does not read the rows more often than this.
constexpr Millis least_row_period = 10s;

struct Contender {
  WallTime needed_since;
  std::string node;
  std::string handle;

  auto operator<=>(const Contender&) const = default;
};

/// Returns the nodes that go before `own` on `lock`, the first one first. `served` are the nodes
/// that have been seen with a slot since they began to wait.
std::vector<Contender> seniors_of(const Contender& own, const std::string& lock,
                                  const Picture& picture, const std::set<std::string>& served,
                                  WallTime now);

/// Returns how long a node leaves the free slots to its seniors, from when the group was last seen
/// full. A node that is further back waits longer, so that the order also holds if a senior fails.
Millis time_to_yield(std::int64_t seniors, std::int64_t free_slots);

/// Returns how old the rows may be that a node with so many seniors goes by.
Millis row_period(std::int64_t seniors, const Room& room);
/// The same, for a moment at which a slot has become free.
inline Millis short_row_period(std::int64_t seniors) { return 20ms * (1 + seniors * seniors); }

}  // namespace nodelock::rollout
