#include "agent/local/timekeeper.h"

namespace nodelock::local {
namespace {

/// NTP slews both clocks alike, so any real difference between them is a step.
constexpr Micros least_step = 20ms;
/// A clock before 2020 had not been set.
constexpr WallTime plausible{1'577'836'800s};

/// In a new boot, only the wall clock can tell how much time has passed. The boot clock cannot,
/// because a container has that of its host, and may have moved to another host.
Micros time_since(const Anchor& stored, bool same_boot_id, ClockReading clocks, BootTime began) {
  const bool may_have_run_on = clocks.boot >= stored.boot;
  if (same_boot_id && may_have_run_on) return clocks.boot - stored.boot;
  if (stored.wall >= plausible && clocks.wall >= stored.wall) return clocks.wall - stored.wall;
  // A wall clock is wrong, so only the age of this boot is known to have passed.
  const Micros age = std::max<Micros>(clocks.boot - began, 0s);
  return may_have_run_on ? std::min(age, clocks.boot - stored.boot) : age;
}

}  // namespace

Timekeeper::Timekeeper(const std::optional<Anchor>& stored, Host& host) : boot_id_(host.boot_id()) {
  const ClockReading clocks = host.read_clocks();
  boot_ = clocks.boot;
  core::Instant now{clocks.wall.time_since_epoch()};
  if (stored) {
    now = stored->lock_time() +
          time_since(*stored, stored->boot_id == boot_id_, clocks, host.boot_began());
    offset_ = stored->offset;
  }
  booted_ = now - boot_.time_since_epoch();
}

std::optional<Micros> Timekeeper::advance(ClockReading clocks) {
  boot_ = clocks.boot;
  const Micros step = clocks.wall - moment().wall(moment().now);
  if (std::chrono::abs(step) < least_step + clocks.spread) return std::nullopt;
  offset_ += step;
  return step;
}

}  // namespace nodelock::local
