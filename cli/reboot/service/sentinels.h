// The signs, on any distribution, that a host needs a reboot.
#pragma once

#include "cli/reboot/needs/needs.h"
#include "cli/reboot/service/runner.h"

namespace nodelock::reboot {

/// Returns whether the file is there. The failure says why that cannot be told.
Sentinel sentinel_at(const std::string& path);

/// For `reboot-sentinel = auto`: the files that ask for a reboot, the kernels, and then the package
/// manager, if it is one that can tell.
Sentinel any_sign(const Needs& needs, const Stamp& now, Runner& runner, Millis timeout,
                  const Stop& stop);

/// Returns what is looked at to learn whether a reboot is needed.
std::string about_sentinel(const Settings& settings);

}  // namespace nodelock::reboot
