// The line format of the config files.
//
// CLI11's own reader splits values at spaces and commas, cuts them at a quoted '#', and drops a
// repeated key unless the lines touch. Durations, policies and shell commands need all of those.
#pragma once

#include <istream>
#include <string>
#include <utility>
#include <vector>

namespace nodelock {

/// The `key = value` pairs in order; a list, `["a", "b"]`, gives a pair for each item.
/// Throws Failure(config) with the number of a line that it cannot read.
std::vector<std::pair<std::string, std::string>> read_config_lines(std::istream& input);

}  // namespace nodelock
