#pragma once

#include <cctz/time_zone.h>

#include <string>

namespace nodelock::rollout {

/// Returns the zone with the rules that its file has now. `Local` is the zone that $TZ names, or
/// else the system's, as in kured. Throws Failure(invalid).
cctz::time_zone load_zone(const std::string& given);

/// Returns whether the local clock shows UTC all the year round.
bool host_is_on_utc();

}  // namespace nodelock::rollout
