// The real world of the planner: files, commands and agents. It observes and acts as it is told.
#pragma once

#include "cli/reboot/service/forecast.h"
#include "cli/reboot/service/runner.h"
#include "cli/reboot/service/state_dir.h"
#include "cli/reboot/settings/config.h"

namespace nodelock::reboot {

class Machine final : public World {
 public:
  explicit Machine(const CommandLine& line);

  Stamp now() override;
  const Settings& observe(Observations& seen) override;
  void look(const Action& action, const State& state, Observations& seen,
            const Stop& stop) override;
  std::string store(const State& state) override;
  std::string storage_fault() override;
  Completion act(const Plan& plan, const Stop& stop) override;

  /// Takes the state folder. From now on it follows the config file, and keeps its last good text.
  /// Throws Failure(busy) if another coordinator has the folder.
  void become_coordinator();
  /// Call this before each pass, and every second between passes. Returns whether the settings have
  /// changed.
  bool follow_config();
  void count_soft_reboots();

  /// Makes a command go by the same settings as a running coordinator, as far as that is possible.
  void follow_coordinator();
  /// For a command that only reports. Throws Failure if the state cannot be read.
  Forecast forecast(Forecast::Question question = Forecast::Question::status);
  /// Returns the stamp for an order that is given now.
  Stamp order_stamp();

  const StateDir& folder() const { return folder_; }
  const Config& config() const { return config_; }
  const Settings& settings() const { return config_.line().settings; }
  Locks& locks() { return locks_; }
  rollout::Reporter& reporter() { return fleet_.reporter(); }
  Runner& runner() { return runner_; }

 private:
  // machine.cpp
  void take_folder();
  void record_new_settings();
  void export_variables(const State& state);

  // looks.cpp
  Sentinel ask_sentinel(const State& state, const Stop& stop);
  Blockers ask_blockers(const State& state, const Stop& stop);
  HookList list_hooks(Stage stage);

  // actions.cpp
  Completion perform(const Plan& plan, const Stop& stop);
  Completion run_hook(const Action& action, const Stop& stop);
  Completion run_reboot_command(const Plan& plan, const Stop& stop);
  Completion await_posts(const std::function<bool()>& have_arrived, const Stop& stop);
  void remove_spent_orders(const State& state);

  StateDir folder_;
  Config config_;
  Locks locks_{config_};
  FleetLine fleet_{config_, folder_};
  Runner runner_;
  double jitter_share_;
  std::optional<std::int64_t> soft_reboots_;
  bool coordinating_ = false;
  bool minds_fleet_fault_ = false;
  Fd folder_lock_;                      ///< empty while the folder cannot be written
  std::set<std::string> logged_skips_;  ///< in this pass
  std::string storage_fault_;
  std::string logged_warning_;
};

/// Returns which coordinator, if any, still runs as the process that the state names.
Running coordinator_of(const State& state);

}  // namespace nodelock::reboot
