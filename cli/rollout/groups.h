// The groups of a roll-out, and the terms on which a node takes their slots.
#pragma once

#include <string>
#include <vector>

#include "cli/rollout/calendar.h"
#include "protocol/base/messages.h"

namespace nodelock::rollout {

/// The nodes that share the slots of one fleet lock.
struct Group {
  std::string name;
  std::int64_t slots = 1;
};

/// The settings that nodelock-reboot and nodelock-fleetlock have in common.
struct SlotSettings {
  std::string fleet_socket;
  Calendar calendar;
  std::string zone_name = "UTC";
  std::string lock = "reboot";
  Millis lock_ttl = 1h;
  Millis release_delay{};
  OnExpiry on_expiry = OnExpiry::free;
  std::vector<Group> groups;  ///< empty without --fleet; the first is that of --group

  bool fleet() const { return !groups.empty(); }
  std::vector<std::string> group_names() const {
    std::vector<std::string> names;
    names.reserve(groups.size());
    for (const Group& group : groups) names.push_back(group.name);
    return names;
  }
  /// The name of a group's lock in the fleet.
  std::string lock_of(const std::string& group) const { return lock + '/' + group; }
};

}  // namespace nodelock::rollout
