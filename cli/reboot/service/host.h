// What the coordinator asks of systemd and of the package managers.
#pragma once

#include <cstdint>
#include <optional>
#include <string>

namespace nodelock::reboot {

/// Returns why logind would not allow a shutdown, if it would not. Without logind, nothing
/// inhibits. It has to be asked, because a reboot that root starts from a script ignores
/// inhibitors.
std::optional<std::string> shutdown_inhibitor();

/// Returns the number of soft reboots in this boot. Only systemd 256 and later count them.
std::optional<std::int64_t> soft_reboot_count();

/// Returns who holds a lock of dpkg or rpm, if anyone does.
std::optional<std::string> package_manager_at_work();

}  // namespace nodelock::reboot
