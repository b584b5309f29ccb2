// The real machine: files, commands and sockets. It observes and acts as it is told.
#pragma once

#include "cli/reboot/driver/forecast.h"
#include "cli/reboot/service/folder_lock.h"
#include "cli/reboot/service/runner.h"
#include "cli/reboot/service/state_dir.h"
#include "cli/reboot/settings/config.h"

namespace nodelock::reboot {

class LinuxMachine final : public Machine {
 public:
  explicit LinuxMachine(const CommandLine& line);

  Stamp now() override;
  const Settings& settings() const override { return config_.line().settings; }
  void observe(Observations& seen) override;
  void look(const Effect& effect, const State& state, Observations& seen,
            const Stop& stop) override;
  std::string store(const State& state) override;
  std::string storage_fault() override;
  void watch_health(bool on) override { runner_.health.follow(on ? &settings() : nullptr); }
  Completion run(const Plan& plan, const Stop& stop) override;
  Completion reboot(const Plan& plan, const Stop& stop,
                    const std::function<void()>& begins) override;
  std::unique_ptr<AgentLine> connect(bool fleet) override;
  bool sleep(BootTime until, const Stop& stop) override { return runner_.sleep(until, stop); }
  void tell(std::string_view message) override;

  /// Takes the state folder. From now on it follows the config file, and keeps its last good text.
  /// Throws Failure(busy) if another coordinator has the folder.
  void become_coordinator();
  /// Call this before each pass, and every second between passes. Returns whether the settings have
  /// changed, or the state folder has been removed.
  bool follow_files();
  void begin_pass();

  /// Makes a command go by the same settings as a running coordinator, as far as that is possible.
  void follow_coordinator();
  /// For a command that only reports. Throws Failure if the state cannot be read.
  Forecast forecast(Forecast::Question question = Forecast::Question::status);
  /// Returns the stamp for an order that is given now.
  Stamp order_stamp();

  const StateDir& folder() const { return folder_; }
  const Config& config() const { return config_; }
  World& world() { return world_; }
  Locks& locks() { return agents_.locks; }
  FleetLine& fleet() { return agents_.fleet; }
  Runner& runner() { return runner_; }

 private:
  // linux_machine.cpp
  void take_folder();
  void record_new_settings();
  void export_variables(const State& state);

  // looks.cpp
  Sentinel ask_sentinel(const State& state, const Stop& stop);
  Blockers ask_blockers(const State& state, const Stop& stop);
  LastIf ask_last_if(const State& state, const Stop& stop);
  HookList list_hooks(Stage stage);

  // effects.cpp
  Completion run_hook(const Effect& effect, const Stop& stop);

  StateDir folder_;
  Config config_;
  Agents agents_;
  World world_{*this, agents_};
  Runner runner_;
  double jitter_share_;
  BootTime init_started_;
  std::optional<std::int64_t> soft_reboots_;
  bool coordinating_ = false;
  bool minds_fleet_fault_ = false;
  bool ignores_config_ = false;
  Fd name_lock_;
  std::optional<FolderLock> folder_lock_;  ///< empty while the folder cannot be written
  std::set<std::string> logged_skips_;
  std::string storage_fault_;
};

/// Returns which coordinator, if any, still runs as the process that the state names.
Running coordinator_of(const State& state);

}  // namespace nodelock::reboot
