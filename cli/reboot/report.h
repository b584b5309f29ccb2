// `status` and `--dry-run`: what a pass would find, without changing anything.
#pragma once

#include "cli/reboot/settings.h"

namespace nodelock::reboot {

/// Prints the report, and returns the exit code that `--once` would give.
int report(const Settings& settings);

}  // namespace nodelock::reboot
