#pragma once

#include <algorithm>
#include <optional>
#include <string>

#include "protocol/base/messages.h"

namespace nodelock::rollout {

/// A moment, kept so that a step of the wall clock does not change how long ago it was.
struct Stamp {
  WallTime wall;
  BootTime boot;
  std::string boot_id;
  std::optional<std::int64_t> soft_reboots;  ///< in this boot, if systemd counts them
  std::optional<bool> clock_behind;          ///< true if `wall` was known to be wrong

  /// Returns whether the two boot times can be compared.
  bool same_boot(const Stamp& other) const { return boot_id == other.boot_id; }

  /// Returns whether a reboot lies between the two moments. A soft reboot counts too.
  bool is_across_a_reboot(const Stamp& other) const {
    const bool both_count = soft_reboots && other.soft_reboots;
    return !same_boot(other) || (both_count && soft_reboots != other.soft_reboots);
  }

  /// Uses the boot clock within one boot, and the wall clock across boots. If either wall clock is
  /// wrong, the age is the uptime. A pause then lasts at least as long as it should, and still
  /// ends.
  Micros age(const Stamp& now) const {
    if (same_boot(now)) return std::max<Micros>(now.boot - boot, 0s);
    const Micros uptime = now.boot.time_since_epoch();
    return clock_behind || now.wall < wall ? uptime : now.wall - wall;
  }

  /// Leaves out the fields that a released version drops when it stores a stamp again.
  bool operator==(const Stamp& other) const {
    return wall == other.wall && boot == other.boot && same_boot(other);
  }
};

void fields(Is<Stamp> auto& m, auto&& field) {
  field("unix_us", m.wall);
  field("boot_us", m.boot);
  field("boot_id", m.boot_id);
  field("soft_reboots", m.soft_reboots);
  field("clock_behind", m.clock_behind);
}

}  // namespace nodelock::rollout
