// The groups of a roll-out, as nodelock-reboot and nodelock-fleetlock both take them.
#pragma once

#include "cli/reboot/planner/settings.h"
#include "protocol/program/options.h"

namespace nodelock::reboot {

/// Reads GROUP:N, or several with commas between them. Throws Failure(invalid).
void add_groups(std::vector<Group>& groups, std::string_view text);
/// Throws Failure(invalid) if `groups` has the group with another number of slots.
void add_group(std::vector<Group>& groups, const Group& group);

/// Declares --lock-ttl, --lock-release-delay, --on-expiry and --fleet-socket.
void declare_slot_terms(Options& options, Settings& settings);

}  // namespace nodelock::reboot
