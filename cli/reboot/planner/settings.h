// What an admin has configured. nodelock-reboot(8) explains each setting.
#pragma once

#include <string>
#include <vector>

#include "cli/reboot/planner/calendar.h"
#include "protocol/base/messages.h"

namespace nodelock::reboot {

/// The nodes that share the slots of one fleet lock.
struct Group {
  std::string name;
  std::int64_t slots = 1;
};

struct Settings {
  std::string socket;
  std::string fleet_socket;
  Millis agent_timeout{};
  std::string state_dir = "/var/lib/nodelock-reboot";
  std::string hooks_dir = "/etc/nodelock";
  Millis period = 5min;

  std::string sentinel = "/run/reboot-required";
  std::string sentinel_command;
  std::int64_t max_repeats = 3;
  Calendar calendar;
  Millis jitter{};
  Millis min_interval = 1h;
  std::vector<std::string> blockers;

  std::string lock = "reboot";
  Millis lock_ttl = 1h;
  Millis lock_wait = 15min;
  Millis release_delay{};
  Millis slot_release_delay{};
  OnExpiry on_expiry = OnExpiry::free;
  std::vector<Group> groups;  ///< empty without --fleet; the first is that of --group

  Millis hook_timeout = 15min;
  Millis command_timeout = 1min;
  Millis reboot_delay{};
  std::string reboot_command = "systemctl reboot";
  std::vector<std::string> health_checks;
  Millis health_wait = 10s;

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

}  // namespace nodelock::reboot
