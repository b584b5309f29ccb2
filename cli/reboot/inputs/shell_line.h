// Finds the programs that a line for `sh -c` would run. No I/O.
#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace nodelock::reboot {

/// Leaves out what only running the line can tell: a name with a variable or a relative path, a
/// name that the line itself tests for, and all that follows a `case` or a change of PATH.
std::vector<std::string> programs_of(std::string_view line);

/// Returns the name by which messages know the line, since the rest of it may have a secret. That
/// is its first program, or "" if it runs nothing.
std::string program_of(std::string_view line);

/// Returns `text` with the whole `line` in place of the name of its program.
std::string with_whole_line(std::string text, const std::string& line);

}  // namespace nodelock::reboot
