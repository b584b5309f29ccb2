// Finds the programs that a line for `sh -c` would run. No I/O.
#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace nodelock::reboot {

/// Leaves out what only running the line can tell: a name with a variable or a relative path, a
/// name that the line itself tests for, and all that follows a `case` or a change of PATH.
std::vector<std::string> programs_of(std::string_view line);

}  // namespace nodelock::reboot
