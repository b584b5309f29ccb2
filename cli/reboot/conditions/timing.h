// The conditions of time: pauses, freezes, windows, the min-interval and the jitter.
#pragma once

#include "cli/reboot/conditions/case.h"

namespace nodelock::reboot {

// While the clock is behind, no window counts as open and no freeze as over.
Objection clock_is_behind(const Case& c);
Objection clock_stays_behind(const Case& c);

Objection own_pause(const Case& c);
Objection fleet_pause(const Case& c);
Objection freeze(const Case& c);
Objection closed_window(const Case& c);
Objection min_interval(const Case& c);
Objection jitter(const Case& c);

// These return 0 or less if there is nothing to wait for.
Micros uptime_left(const Case& c);
Micros pause_left(const Case& c);
Micros freeze_left(const Case& c);
Micros time_to_opening(const Case& c);
Micros interval_left(const Case& c);
Micros jitter_left(const Case& c);

/// Returns when the node's pause, calendar and min-interval allow work, unless they do now.
std::optional<WallTime> earliest_start(const Case& c, bool urgent);

/// Returns how long the hooks can be put off before the reboot would fall into a freeze or out of
/// the window.
Millis time_that_fits(const Case& c);
/// Returns how much longer the pass may wait for its locks.
Millis time_to_wait(const Case& c);

/// Returns whether the pause is over for certain, and yet would seem to be on again after a boot.
bool is_spent(const Order& pause, const Stamp& now);

}  // namespace nodelock::reboot
