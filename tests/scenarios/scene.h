// One node in a scenario. What is done to it, and what it decides, goes into a readable trace.
#pragma once

#include <set>

#include "cli/reboot/driver/forecast.h"
#include "tests/sim/machine/fake_machine.h"

namespace nodelock::sim {

/// What the nodes of one scenario share. It begins on a Friday, at 08:00 UTC.
struct Theatre {
  Micros time{};
  FakeFleet fleet;
  std::string trace;
  std::vector<Hardware*> machines;
};

class Scene final : public FakeMachine {
 public:
  /// The node needs a reboot. It has one hook in each folder, and one health check.
  explicit Scene(Theatre& theatre);
  ~Scene() override { end_process(); }

  /// Makes one pass, in a new process.
  void once() { pass(reboot::Trigger::once); }
  void pass(reboot::Trigger trigger);
  /// Makes a pass that the trace leaves out.
  void quietly();
  void status();
  void wait(Micros span);
  void boot();
  void lose_state();

  // Orders on this node.
  void request(bool urgent = false, const std::string& action = "");
  void pause(Millis length);
  void maintenance(Millis length);
  void cancel();
  void resume();
  // Orders to the fleet.
  rollout::Order request_of_fleet(bool urgent = false, const std::string& action = "");
  /// Gives an order that names this node.
  rollout::Order order_by_name(rollout::Order order);
  void excuse(Millis length);
  void post(const rollout::Order& order);
  void remove(const rollout::Order& order);
  // What an admin sees.
  void table();
  void follow(const rollout::Order& request);
  void pause_fleet(Millis length);
  void resume_fleet();

  /// Asks an agent, as someone other than the coordinator.
  void ask(bool fleet, const Request& request);
  void force(bool fleet, const std::string& lock);
  void join(const std::string& group, std::int64_t slots = 1);
  /// Does `deed` while `command` runs, once. It may also be "the last renewal", "the last answer"
  /// about pauses, or "the last sync" before an action.
  void during(const std::string& command, std::function<void()> deed);
  /// Ends the pass as a crash does. Call it in a deed.
  [[noreturn]] static void crash() { throw Crash{}; }

  reboot::Settings& config;
  Faults& faults;
  std::set<std::string> failing;  ///< the commands that exit with 1
  bool terminating = false;

 private:
  struct Crash {};
  class Traced;

  Scene(Theatre& theatre, const std::shared_ptr<reboot::Settings>& settings);
  Micros time() const override { return theatre_.time; }
  void doze(Micros most) override;
  void observe(reboot::Observations& seen) override;
  reboot::Completion run_command(const reboot::Effect& effect, const reboot::Stop& stop) override;
  bool is_healthy() override { return !failing.contains("check"); }
  rollout::Picture picture();
  rollout::Orders fleet_orders();
  void do_deed(const std::string& moment);
  void write(std::string_view line);

  Theatre& theatre_;
  Hardware own_hardware_;
  std::map<std::string, std::function<void()>> deeds_;
  std::int64_t orders_given_ = 0;
};

}  // namespace nodelock::sim
