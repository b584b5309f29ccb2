// The line format of the config files.
//
// CLI11's own reader splits values at spaces and commas, cuts them at a quoted '#', and drops a
// repeated key unless the lines touch. Durations, policies and shell commands need all of those.
#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace nodelock {

/// A `key = value` line, or a line that cannot be read.
struct ConfigLine {
  int number = 0;
  std::string key;                  ///< in lower case, with `-` for each `_`
  std::vector<std::string> values;  ///< a list such as `["a", "b"]` has any number of values
  std::string fault;                ///< why the line cannot be read, if it cannot
};

/// The lines in order, without the blank ones and the comments.
std::vector<ConfigLine> read_config_lines(std::string_view text);

/// Returns the text of a config file. A missing file is empty, unless it is `required`.
/// Throws Failure(config).
std::string read_config_text(const std::string& path, bool required);

}  // namespace nodelock
