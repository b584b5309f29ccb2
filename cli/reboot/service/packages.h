// What the package managers are doing, and what they have left behind.
#pragma once

#include <optional>
#include <string>

#include "protocol/base/time.h"

namespace nodelock::reboot {

/// Returns who holds a lock of dpkg, rpm or pacman, if anyone does.
std::optional<std::string> package_manager_at_work();

/// Names a kernel or a boot loader whose installation dpkg has not finished.
std::optional<std::string> unfinished_boot_package();

/// Returns when rpm's database last changed, if there is one.
std::optional<WallTime> rpm_database_changed();

}  // namespace nodelock::reboot
