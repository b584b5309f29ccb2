// What an admin has configured. nodelock-reboot(8) explains each setting.
#pragma once

#include <string>
#include <vector>

#include "cli/rollout/nodes/groups.h"

namespace nodelock::reboot {

using rollout::Calendar;
using rollout::Group;
using rollout::Seconds;

struct Settings : rollout::SlotSettings {
  std::string socket;
  Millis agent_timeout{};
  std::string state_dir = "/var/lib/nodelock-reboot";
  std::string hooks_dir = "/etc/nodelock";
  Millis period = 5min;

  std::string sentinel = "auto";
  std::string sentinel_command;
  std::optional<Millis> max_uptime;
  std::int64_t max_repeats = 3;
  Millis jitter{};
  Millis min_interval = 1h;
  std::vector<std::string> blockers;

  Millis lock_wait = 15min;
  Millis slot_release_delay{};
  std::vector<std::string> after;
  std::string last_if;
  bool accept_requests = false;

  Millis hook_timeout = 15min;
  Millis command_timeout = 1min;
  Millis reboot_delay{};
  std::string reboot_command = "systemctl reboot";
  std::vector<std::string> health_checks;
  std::optional<Millis> health_wait;  ///< the default differs between the service and --once
  Millis soak{};

  bool watches_health() const { return fleet() && !health_checks.empty(); }
  bool has_sentinel_file() const { return sentinel_command.empty() && sentinel != "auto"; }
  Millis release_delay_of(bool slot) const {
    return slot ? std::max(release_delay, slot_release_delay) : release_delay;
  }
};

}  // namespace nodelock::reboot
