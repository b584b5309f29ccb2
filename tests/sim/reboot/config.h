// What a simulated coordinator can observe and do. The real driver and planner run on it.
#pragma once

#include "cli/reboot/service/driver.h"
#include "cli/reboot/settings/config_watch.h"
#include "tests/sim/reboot/agent.h"

namespace nodelock::sim {

/// What is wrong with a node until it is mended.
struct Faults {
  bool blocked = false;
  bool inhibited = false;
  bool sentinel_sticks = false;
  bool sentinel_fails = false;
  bool unhealthy = false;
  bool hooks_fail = false;
  bool hooks_unreadable = false;
  bool disk_full = false;
  bool agent_down = false;
  bool cut_off = false;  ///< from the fleet
};

/// A window opens at midnight, and again after each cycle.
constexpr Micros window_cycle = 3h;
constexpr Micros window_length = 2h;
constexpr std::size_t hooks_in_a_folder = 2;

/// One version of a config file.
struct Config {
  reboot::Settings settings;
  bool has_windows = false;
  bool frozen = false;
  bool bad = false;
};

/// All that is true of one machine. A copy of it can be played forward without touching the
/// original.
struct Machine {
  std::size_t number = 0;
  std::int64_t boots = 0;
  std::optional<std::int64_t> soft_reboots;
  Micros booted_at{};
  Micros wall_offset{};
  Faults faults;
  bool sentinel = false;
  reboot::Orders orders;
  std::optional<reboot::Stamp> command_run_for;
  std::string state_text;                ///< state.json
  std::shared_ptr<const Config> config;  ///< the last good one that is in force
  bool config_bad = false;
  LockAgent agent{false};
  std::optional<Micros> job_until;  ///< a job renews its shared hold until then
};

/// What all the machines share.
struct FleetState {
  LockAgent agent{true};
  Micros paused_until{};
  std::optional<Micros> resumed_at;
};

/// The part of a World that a live node and a rehearsal have in common.
class Host : public reboot::World {
 public:
  Host(Machine& machine, FleetState& fleet) : machine_(machine), fleet_(fleet) {}

  reboot::Stamp now() override;
  const reboot::Settings& observe(reboot::Observations& seen) override;
  void look(const reboot::Action& action, const reboot::State& state, reboot::Observations& seen,
            const reboot::Stop& stop) override;
  std::string storage_fault() override {
    return machine_.faults.disk_full ? "the disk is full" : "";
  }
  reboot::Completion act(const reboot::Plan& plan, const reboot::Stop& stop) override;

 protected:
  /// A hold that the coordinator keeps renewed.
  struct Kept {
    Token token = 0;
    Micros renew_at{};
    std::optional<Millis> ttl;  ///< in place of that of the grant
  };

  virtual Micros time() const = 0;
  /// Returns false if `stop` broke it off.
  virtual bool pass_time(Micros span, const reboot::Stop& stop) = 0;
  /// Runs a hook, a health check or the reboot command.
  virtual reboot::Completion run(const reboot::Plan& plan, const reboot::Stop& stop) = 0;

  const reboot::Settings& settings() const { return machine_.config->settings; }
  LockAgent& agent_of(const reboot::LockName& lock) {
    return lock.fleet ? fleet_.agent : machine_.agent;
  }
  bool reaches(const reboot::LockName& lock) const;
  Result call(const reboot::LockName& lock, const Request& request);
  /// Renews what is due: the coordinator's holds, and the job's.
  void renew();
  /// Forgets the holds and the waiting request, as the end of the process does.
  void disconnect();

  Machine& machine_;
  FleetState& fleet_;
  std::map<reboot::LockName, Kept> kept_;
  std::string lost_;
  std::uint64_t draws_ = 0;

 private:
  std::shared_ptr<const rollout::FleetOrders> fleet_orders();
  reboot::LockView view_of(const reboot::LockName& lock);
  reboot::Completion take(const reboot::Plan& plan, const reboot::Stop& stop);
  reboot::Completion release(const reboot::Plan& plan);

  std::optional<std::pair<reboot::LockName, core::Ticket>> waiting_;
};

inline reboot::Completion failure(const char* message, Code code = Code::failed) {
  return {.error = Error{.code = code, .message = message}};
}

reboot::State parse_state(const std::string& text);
std::string text_of(const reboot::State& state);

}  // namespace nodelock::sim
