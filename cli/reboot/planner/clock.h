// Notices a wall clock that is plainly wrong, as after a boot with a dead battery.
#pragma once

#include "cli/reboot/planner/state.h"

namespace nodelock::reboot {

/// Returns the highest time that the clock has shown, if `now` is more than five minutes behind it.
std::optional<WallTime> clock_is_behind(const State& state, const Orders& orders, const Stamp& now);

/// Brings the state's record of the clock up to date. Call it before a `resume` is marked as done.
void record_clock(State& state, const Orders& orders, const Stamp& now);

}  // namespace nodelock::reboot
