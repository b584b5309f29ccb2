// The kernels that are installed, held against the running kernel. A container has none of its own.
#pragma once

#include "cli/reboot/inputs/observations.h"

namespace nodelock::reboot {

/// Asks for a reboot if a newer kernel has come since `booted`, or if the running kernel's file has
/// been replaced.
Sentinel sign_in_kernels(WallTime booted);

/// Names the newest kernel, if that lacks an initrd which the running kernel has.
std::optional<std::string> missing_initrd();

}  // namespace nodelock::reboot
