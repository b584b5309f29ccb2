// The conditions that hold for a coordinator and for a FleetLock node alike. Each function returns
// why a reboot may not start, or nullopt.
#pragma once

#include "cli/rollout/nodes/verdict.h"
#include "cli/rollout/slots/census.h"

namespace nodelock::rollout {

// The reboot would start `delay` after `now`.
std::optional<Verdict> freeze_objection(const Calendar& calendar, WallTime now, Micros delay = {});
std::optional<Verdict> window_objection(const Calendar& calendar, WallTime now, Micros delay = {});

std::optional<Verdict> pause_objection(const Orders& of_fleet, const Addressee& whom);

/// Says who fills the group.
Verdict no_room(const Room& room);

/// "db is held by db1, db2"
std::string short_holders(std::string_view name, const std::vector<HoldInfo>& holds);

}  // namespace nodelock::rollout
