// What the coordinator asks of systemd and logind, over the system bus.
#pragma once

#include "cli/reboot/inputs/observations.h"

namespace nodelock::reboot {

/// Returns why logind would not allow a shutdown, if it would not. Without logind, nothing
/// inhibits. It has to be asked, because a reboot that root starts from a script ignores
/// inhibitors.
std::optional<std::string> shutdown_inhibitor();

/// Returns the number of soft reboots in this boot. Only systemd 256 and later count them.
std::optional<std::int64_t> soft_reboot_count();

Services running_services();

/// The default health check: the boot has finished, and no enabled service that ran `before` has
/// failed.
Completion check_services(const Services& before);

}  // namespace nodelock::reboot
