#pragma once

#include <cctz/time_zone.h>

#include <string>

namespace nodelock::rollout {

/// Returns the zone with the rules that its file has now. `Local` is the zone that $TZ names, or
/// else the system's, as in kured. Throws Failure(invalid).
cctz::time_zone load_zone(const std::string& given);

}  // namespace nodelock::rollout
