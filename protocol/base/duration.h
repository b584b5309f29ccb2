#pragma once

#include <string>
#include <string_view>

#include "protocol/base/time.h"

namespace nodelock {

/// Reads `500ms`, `1.5h`, `1h30m`, `1h 30min`, `2 days`, or a bare number of seconds, in any letter
/// case. A fraction of a millisecond rounds up. Throws Failure(invalid) for anything else, or past
/// limits::duration.
Millis parse_duration(std::string_view text);

/// For people: the two largest units, rounded down, as in `12m30s`.
std::string format_duration(Micros span);

}  // namespace nodelock
