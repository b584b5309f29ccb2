// The signs, on any distribution, that a host needs a reboot.
#pragma once

#include "cli/reboot/service/runner.h"

namespace nodelock::reboot {

/// Returns whether the file is there. The failure says why that cannot be told.
Sentinel sentinel_at(const std::string& path);

/// For `reboot-sentinel = auto`: the files that ask for a reboot, and the kernels.
Sentinel signs_in_files(WallTime booted);

/// For `reboot-sentinel = auto`: asks the package manager, if it is one that can tell.
Sentinel signs_from_tools(Runner& runner, Millis timeout, const Stop& stop, WallTime booted,
                          const Sentinel& last);

/// Returns what is looked at to learn whether a reboot is needed.
std::string about_sentinel(const Settings& settings);

}  // namespace nodelock::reboot
