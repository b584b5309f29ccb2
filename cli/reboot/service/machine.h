// The real world of the planner: files, commands and agents. It observes and acts as it is told.
#pragma once

#include "cli/reboot/service/fleet_reporter.h"
#include "cli/reboot/service/runner.h"
#include "cli/reboot/service/state_dir.h"
#include "cli/reboot/settings/config.h"

namespace nodelock::reboot {

class Machine final : public World {
 public:
  explicit Machine(const CommandLine& line);

  Stamp now() override { return stamp_now(); }
  const Settings& observe(Observations& seen) override;
  void look(const Action& action, const State& state, Observations& seen,
            const Stop& stop) override;
  std::string store(const State& state) override;
  Completion act(const Plan& plan, const Stop& stop) override;

  /// From now on it logs the warnings about the settings, and keeps the last good config text.
  void become_coordinator();

  const StateDir& folder() const { return folder_; }
  const Config& config() const { return config_; }
  const Settings& settings() const { return config_.line().settings; }
  Locks& locks() { return locks_; }
  FleetReporter& reporter() { return reporter_; }
  Runner& runner() { return runner_; }

 private:
  void record_new_settings();
  Sentinel sentinel_file(const State& state) const;
  Sentinel ask_sentinel(const State& state, const Stop& stop);
  Blockers ask_blockers(const State& state, const Stop& stop);
  HookList list_hooks(Stage stage) const;
  void export_variables(const State& state);
  Completion perform(const Plan& plan, const Stop& stop);
  Completion run_hook(const Action& action, const Stop& stop);
  Completion run_reboot_command(const std::string& command);

  StateDir folder_;
  Config config_;
  Locks locks_{config_};
  FleetReporter reporter_{config_};
  Runner runner_;
  double jitter_share_;
  bool coordinating_ = false;
  std::string storage_fault_;
};

}  // namespace nodelock::reboot
