// nodelock-reboot's commands, flags and config file.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "cli/reboot/inputs/settings.h"
#include "cli/reboot/planner/state.h"
#include "cli/rollout/nodes/scope.h"

namespace nodelock::reboot {

/// The flags, together with one version of the config file.
struct CommandLine {
  /// Reads the config file, unless its text is given. Throws Failure(invalid) or Printout. A bad
  /// config file does not throw: it sets `config_fault`, and its good lines still apply.
  explicit CommandLine(std::vector<std::string> words, const std::optional<std::string>& text = {});

  std::vector<std::string> arguments;
  std::string command;  ///< empty for the coordinator
  std::string operand;
  std::string second_operand;
  rollout::Scope scope;
  bool once = false;
  bool dry_run = false;
  bool json = false;
  bool now = false;
  std::string reason;
  std::string action;
  std::optional<Millis> older_than;
  bool partial = false;
  std::optional<Millis> wait;
  std::optional<Millis> since;
  bool orders = false;
  Millis length{};  ///< of a pause, a maintenance or an excuse
  bool end = false;
  std::optional<WallTime> at;
  std::int64_t next = 1;
  std::optional<std::int64_t> expect;

  Settings settings;
  bool hooks_dir_given = false;
  std::string config_path;
  bool config_required = false;  ///< --config names the file, so it must exist
  std::string config_text;
  std::string config_fault;
  /// Set if there are settings for a fleet, and no word on `fleet`. Only a pass fails for that,
  /// since a command cannot know whether the unit passes --fleet.
  std::string fleet_fault;
  /// No reboot starts while this is set. The settings are still good enough for a recovery.
  std::string zone_fault;
  std::vector<std::string> empty_commands;  ///< their keys
  std::vector<std::string> flag_warnings;

  void require_good_config() const;
  /// Returns whether the coordinator that has stored `state` has the same `fleet_fault`.
  bool has_failed_for_fleet(const State& state) const;
  /// Returns "" unless the folder of the sentinel is missing.
  std::string sentinel_folder_fault() const;
  /// What is probably a mistake, though it stops nothing.
  std::vector<std::string> warnings() const;
};

}  // namespace nodelock::reboot
