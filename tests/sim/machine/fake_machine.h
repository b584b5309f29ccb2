// The one machine of the simulations and the scenarios. The real World, Driver and planner run on
// it. A subclass says how time passes, and what the commands do.
#pragma once

#include "cli/reboot/driver/driver.h"
#include "cli/rollout/orders/notes.h"
#include "tests/sim/machine/fake_fleet.h"

namespace nodelock::sim {

/// What is wrong with a node until it is mended.
struct Faults {
  bool blocked = false;
  bool inhibited = false;
  bool sentinel_sticks = false;
  bool sentinel_fails = false;
  bool unhealthy = false;
  bool boots_old_kernel = false;
  bool hooks_fail = false;
  bool hooks_unreadable = false;
  bool disk_full = false;
  bool agent_down = false;
  bool cut_off = false;  ///< from the fleet
};

/// All that is true of one machine. A copy of it can be played forward without touching the
/// original.
struct Hardware {
  std::size_t number = 0;
  std::int64_t boots = 0;
  std::optional<std::int64_t> soft_reboots;
  Micros booted_at{};
  Micros wall_offset{};
  Faults faults;
  bool sentinel = false;
  std::int64_t kernel = 1;
  bool new_kernel = false;  ///< it is what the sentinel asks for
  bool is_primary = false;  ///< its last-if succeeds
  std::size_t hooks_in_a_folder = 2;

  // The state folder.
  reboot::Orders orders;
  std::int64_t orders_given = 0;
  std::optional<reboot::Stamp> command_run_for;
  std::string state_text;

  std::shared_ptr<const reboot::Settings> settings;  ///< the last good ones that are in force
  bool config_bad = false;
  LockAgent agent{false};

  void boot_kernel() {
    kernel += std::exchange(new_kernel, false) && sentinel && !faults.boots_old_kernel ? 1 : 0;
  }
};

class FakeMachine : public reboot::Machine {
 public:
  /// Without a `fleet`, the subclass has to connect to one.
  FakeMachine(Hardware& hardware, FakeFleet* fleet) : hardware_(hardware), fleet_(fleet) {}

  reboot::Stamp now() override;
  const reboot::Settings& settings() const override { return *hardware_.settings; }
  void observe(reboot::Observations& seen) override;
  void look(const reboot::Effect& effect, const reboot::State& state, reboot::Observations& seen,
            const reboot::Stop& stop) override;
  std::string store(const reboot::State& state) override;
  std::string storage_fault() override;
  void watch_health(bool on) override { watches_health_ = on; }
  reboot::Completion run(const reboot::Plan& plan, const reboot::Stop& stop) override;
  reboot::Completion reboot(const reboot::Plan& plan, const reboot::Stop& stop,
                            const std::function<void()>& begins) override;
  std::unique_ptr<reboot::AgentLine> connect(bool fleet) override;
  bool sleep(BootTime until, const reboot::Stop& stop) override;
  void tell(std::string_view) override {}

  /// Gives an order on this node, as a command does.
  reboot::Order give(reboot::Order order);
  void take_back(const std::string& place);

  Hardware& hardware() { return hardware_; }
  /// The true time, which no clock of the machine shows.
  virtual Micros time() const = 0;

 protected:
  /// Lets some time pass, and at most `most`. The agents must be brought up to the new time.
  virtual void doze(Micros most) = 0;
  /// Returns what the checks find that run beside all else.
  virtual bool is_healthy() { return !hardware_.faults.unhealthy; }
  /// Runs a hook, a health check, an action or the reboot command.
  virtual reboot::Completion run_command(const reboot::Effect& effect,
                                         const reboot::Stop& stop) = 0;

  /// Starts a process, and ends any earlier one as a crash would.
  reboot::Agents& start_process();
  void end_process() { agents_.reset(); }
  bool pass_time(Micros span, const reboot::Stop& stop) { return sleep(now().boot + span, stop); }
  LockAgent& agent_of(bool fleet) { return fleet ? fleet_->agent : hardware_.agent; }
  bool reaches(bool fleet) const;

  Hardware& hardware_;
  FakeFleet* fleet_;
  std::optional<reboot::Agents> agents_;

 private:
  class Line;

  std::uint64_t random();

  std::uint64_t draws_ = 0;
  bool watches_health_ = false;
};

inline reboot::Completion failure(const char* message, Code code = Code::failed) {
  return {.error = Error{.code = code, .message = message}};
}

/// Returns the note with which an admin gives `order` to the fleet.
inline Post note_for(rollout::Order order, WallTime now) {
  order.at.wall = now;
  order.by = "admin";
  return notes_of(order).front();
}

reboot::State parse_state(const std::string& text);

}  // namespace nodelock::sim
