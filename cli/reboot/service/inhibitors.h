#pragma once

#include <optional>
#include <string>

namespace nodelock::reboot {

/// Returns why logind would not allow a shutdown, if it would not. Without logind, nothing
/// inhibits. It has to be asked, because a reboot that root starts from a script ignores
/// inhibitors.
std::optional<std::string> shutdown_inhibitor();

}  // namespace nodelock::reboot
