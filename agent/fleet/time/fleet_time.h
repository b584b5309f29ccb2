// The fleet's time as one agent knows it: an interval, and not a moment.
#pragma once

#include "agent/core/lock.h"

namespace nodelock::fleet {

struct FleetTime {
  core::Instant now;     ///< the latest that it can be
  Micros uncertainty{};  ///< how much earlier it may be, by the slowest clock that is right
};

/// Returns a moment of this node's clock by which `at` will have passed, if the clocks keep their
/// pace.
inline BootTime local_time_of(core::Instant at, FleetTime time, BootTime now) {
  return at == core::never ? BootTime::max() : now + (at - time.now) + time.uncertainty;
}

/// How fresh the time has to be kept.
enum class TimePrecision : std::uint8_t {
  none,
  fresh,  ///< read() is to give a result
  sharp,  ///< a deadline is about to pass, so the uncertainty is to be small
};

}  // namespace nodelock::fleet
