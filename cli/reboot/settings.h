// nodelock-reboot's flags and config file. nodelock-reboot(8) explains each.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "cli/reboot/calendar.h"
#include "protocol/client/client.h"
#include "protocol/os/system.h"

namespace nodelock::reboot {

struct Settings {
  /// Throws Failure or Printout.
  explicit Settings(std::vector<std::string> arguments);

  std::string command;  ///< empty for the coordinator
  bool once = false;
  bool dry_run = false;
  bool json = false;
  bool now = false;
  std::string reason;
  Millis pause{};
  std::optional<WallTime> at;
  std::int64_t next = 1;

  std::string socket = environment("NODELOCK_SOCKET").value_or(system_socket);
  Millis agent_timeout = default_agent_timeout;
  std::string state_dir = "/var/lib/nodelock-reboot";
  std::string hooks_dir = "/etc/nodelock";
  Millis period = 5min;

  std::string sentinel = "/run/reboot-required";
  std::string sentinel_command;
  Calendar calendar;
  Millis min_interval = 1h;
  std::vector<std::string> blockers;

  std::string lock = "reboot";
  Millis lock_ttl = 1h;
  Millis lock_wait = 15min;
  Millis release_delay{};
  OnExpiry on_expiry = OnExpiry::free;

  Millis hook_timeout = 15min;
  Millis command_timeout = 1min;
  Millis reboot_delay{};
  std::string reboot_command = "systemctl reboot";
  std::string health_check;
  Millis health_wait = 10s;

  bool fleet = false;
  std::string fleet_socket = nodelock::fleet_socket;
  std::string group = "default";
  std::int64_t concurrency = 1;

  /// The group's lock in the fleet.
  std::string fleet_lock() const { return lock + '/' + group; }
};

}  // namespace nodelock::reboot
