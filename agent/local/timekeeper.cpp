#include "agent/local/timekeeper.h"

namespace nodelock::local {
namespace {

/// NTP slews both clocks alike, so any real difference between them is a step.
constexpr Micros least_step = 20ms;
/// A clock before 2020 had not been set.
constexpr WallTime plausible{1'577'836'800s};

}  // namespace

Timekeeper::Timekeeper(const std::optional<Anchor>& stored, std::string boot_id,
                       ClockReading clocks)
    : boot_id_(std::move(boot_id)), boot_(clocks.boot) {
  const Micros uptime = clocks.boot.time_since_epoch();
  if (!stored) {
    booted_ = core::Instant{clocks.wall.time_since_epoch()} - uptime;
    return;
  }
  // A container gets a new boot id at each start, and keeps its host's boot clock. So only a boot
  // clock that has gone back is sure to have begun again.
  const bool may_have_run_on = clocks.boot >= stored->boot;
  Micros passed = may_have_run_on ? clocks.boot - stored->boot : uptime;
  if ((stored->boot_id != boot_id_ || !may_have_run_on) && stored->wall >= plausible)
    passed = std::max(clocks.wall - stored->wall, passed);
  booted_ = stored->lock_time() + passed - uptime;
  offset_ = stored->offset;
}

std::optional<Micros> Timekeeper::advance(ClockReading clocks) {
  boot_ = clocks.boot;
  const Micros step = clocks.wall - moment().wall(moment().now);
  if (std::chrono::abs(step) < least_step + clocks.spread) return std::nullopt;
  offset_ += step;
  return step;
}

}  // namespace nodelock::local
