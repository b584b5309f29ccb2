// The fleet's time: what a majority of etcd's members agree on. A node's wall clock plays no part.
#pragma once

#include <optional>
#include <vector>

#include "protocol/base/time.h"

namespace nodelock::fleet {

/// How far apart the clocks of the members that are right may be.
constexpr Micros allowed_skew = 1s;
/// An older reading is not used, since the clocks may have been slewed meanwhile.
constexpr Micros longest_reading = 2s;

/// At the moment `at`, some clock less this node's boot clock lay between `low` and `high`.
struct Reading {
  Micros low{};
  Micros high{};
  BootTime at;

  /// From a reply's Date header, which has whole seconds.
  static Reading of(WallTime date, BootTime sent, BootTime received);
  Reading aged(BootTime now) const;
  /// This reading, narrowed by an earlier one of the same clock.
  Reading given(const Reading& earlier) const;
};

/// Returns whether `reading` is recent and narrow enough to count.
bool is_usable(const Reading& reading, BootTime now);

/// Takes at most one reading for each of the `voters`. A majority of them has passed the result's
/// `low`, and a majority has not passed its `high`. Any two majorities share a member, so a
/// deadline that one node has set from `high` cannot look reached to another node early.
///
/// There is no result unless the readings of a majority overlap, to within the allowed skew.
std::optional<Reading> agree(const std::vector<Reading>& readings, std::size_t voters,
                             BootTime now);

}  // namespace nodelock::fleet
