// The flags about groups, slots and windows, which nodelock-reboot and nodelock-fleetlock both
// take.
#pragma once

#include "cli/rollout/nodes/groups.h"
#include "protocol/program/options.h"

namespace nodelock::rollout {

/// Reads a number, or a share such as `25%`. Throws Failure(invalid).
void set_limit(Group& group, std::string_view text);
/// Reads GROUP:N, or several with commas between them. Throws Failure(invalid).
void add_groups(std::vector<Group>& groups, std::string_view text);
/// Throws Failure(invalid) if `groups` has the group with another number of slots.
void add_group(std::vector<Group>& groups, const Group& group);

/// Declares --window, --time-zone and --freeze.
void declare_calendar(Options& options, SlotSettings& settings);
/// Returns why the windows and freezes may not mean what their author meant, or "".
std::string zone_fault(const Options& options);

/// Declares --lock-ttl, --lock-release-delay, --on-expiry and --fleet-socket.
void declare_slot_terms(Options& options, SlotSettings& settings);

}  // namespace nodelock::rollout
