// nodelock-sim-reboot: up to six nodes in overlapping groups, through storms of faults and the calm
// after each. A step is one decision of a planner.
#include <thread>

#include "protocol/base/text.h"
#include "tests/sim/reboot/admin.h"

namespace nodelock::sim {
namespace {

class RollOut {
 public:
  explicit RollOut(const Run& run) : site_(run, 1 + run.seed % 6), admin_(site_) {
    site_.fleet.shows_rows = false;  // the simulation of the whole roll-out has them
    for (const char* group : {"a", "b", "c"})
      site_.group_slots[group] = !is_crowded() && site_.dice.one_in(3) ? 2 : 1;
    while (nodes_.size() < 1 + run.seed % 6) {
      Hardware& machine = site_.machines.emplace_back();
      machine.number = nodes_.size();
      if (site_.dice.one_in(2)) machine.soft_reboots = 0;
      nodes_.emplace_back(site_, machine)
          .write_config(std::make_shared<Config>(first_config(machine.number)));
    }
  }

  Tally run() {
    std::vector<std::thread> threads;
    threads.reserve(nodes_.size());
    for (Node& node : nodes_) threads.emplace_back(&Node::live, &node);
    try {
      if (is_crowded()) crowd();
      while (site_.steps < site_.run.steps && !site_.over) {
        storm();
        calm();
      }
    } catch (const Violation&) {
      site_.violation = std::current_exception();
    }
    site_.over = true;
    site_.turns.leave(0);
    for (std::thread& thread : threads) thread.join();
    if (site_.violation) std::rethrow_exception(site_.violation);
    return site_.tally;
  }

 private:
  bool is_crowded() const { return site_.run.seed % 12 == 4; }

  /// In a crowd, node 0 is in two groups, and two other nodes keep each of those groups busy.
  Config first_config(std::size_t node) {
    Config config = admin_.some_config();
    if (!is_crowded()) return config;
    config.has_windows = false;
    config.settings.calendar = {};
    config.settings.min_interval = config.settings.jitter = config.settings.release_delay = 0ms;
    config.settings.slot_release_delay = 10min;
    config.settings.groups = {{node % 2 == 0 ? "a" : "b"}};
    if (node == 0) config.settings.groups.push_back({"b"});
    return config;
  }

  /// The other nodes want reboot after reboot. Node 0 must get its turn all the same.
  void crowd() {
    constexpr std::int64_t most_overtakes = 16;
    site_.calm = true;
    site_.record(0, "crowd");
    for (Node& node : nodes_) node.always_a_service = true;
    std::int64_t others_reboots = 0;
    while (nodes_[0].reboots == 0 && !site_.over) {
      if (others_reboots > most_overtakes + 2) throw Violation("node 0 starves");
      const bool others_have_begun = others_reboots >= 2;
      others_reboots = 0;
      for (Node& node : nodes_) {
        others_reboots += node.reboots;
        if (node.unrest().empty() && !node.goes_down_at &&
            (&node != &nodes_[0] || others_have_begun))
          node.hardware().sentinel = node.prompted = true;
      }
      site_.sleep(0, 1min);
    }
    for (Node& node : nodes_) node.always_a_service = false;
  }

  void storm() {
    site_.calm = false;
    for (Node& node : nodes_) node.checker.allow_any_reboots();
    const Millis gap =
        site_.dice.between(1min, site_.dice.one_in(3) ? 40min : 10min) / std::ssize(nodes_);
    for (std::int64_t left = site_.dice.below(40 * std::ssize(nodes_)); left > 0 && !site_.over;
         --left) {
      admin_.disturb(site_.dice.among(nodes_));
      site_.sleep(0, site_.dice.between(1ms, gap));
    }
  }

  /// Once the faults stop, every node that needs a reboot gets one, and comes to rest.
  void calm() {
    site_.calm = true;
    site_.record(0, "calm");
    for (Node& node : nodes_) {
      admin_.mend(node);
      node.checker.allow_one_reboot();
    }
    for (const Micros give_up = site_.turns.now() + 24h; !site_.over; site_.sleep(0, 1min)) {
      std::string unrest;
      for (Node& node : nodes_) {
        admin_.tend(node);
        if (const std::string why = node.unrest(); unrest.empty() && !why.empty())
          unrest =
              format("node {}: {}; it says: {}", node.hardware().number, why, node.verdict.text);
      }
      if (unrest.empty()) return;
      if (site_.turns.now() > give_up) throw Violation("a day after the last fault, " + unrest);
    }
  }

  Site site_;
  Admin admin_;
  std::deque<Node> nodes_;
};

Coverage coverage() {
  Coverage all{.steps = 200'000,
               .kinds = {"crash",
                         "power cut",
                         "clock step",
                         "boot into 1970",
                         "soft reboot",
                         "slow sync",
                         "no reboot comes",
                         "hold lapses",
                         "forced release",
                         "config edit",
                         "config emptied",
                         "obeys resume --all",
                         "waits for an order",
                         "crowd",
                         "pass halted slot",
                         "pass failed window",
                         "abort",
                         "healthy",
                         "failed",
                         "config edit during a check",
                         "limits lowered before the last look"}};
  for (const std::string_view state : names_of(reboot::NodeState{})) {
    if (!is_among(state, "lost excused")) all.kinds.push_back(format("state {}", state));
  }
  // The simulation of the whole roll-out reaches the other causes.
  for (const std::string_view cause : names_of(reboot::Cause{})) {
    if (!is_among(cause, "after soak action stopped maintenance lost halt"))
      all.kinds.push_back(format("cause {}", cause));
  }
  return all;
}

}  // namespace
}  // namespace nodelock::sim

int main(int argc, char** argv) {
  using namespace nodelock::sim;
  return run_seeds(
      argc, argv, "Checks nodelock-reboot's promises under simulated faults.",
      [](const Run& run) { return RollOut(run).run(); }, coverage());
}
