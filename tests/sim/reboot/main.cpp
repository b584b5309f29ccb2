// nodelock-sim-reboot: up to six nodes in overlapping groups, through storms of faults and the calm
// after each. A step is one decision of a planner.
#include <deque>
#include <thread>

#include "protocol/base/text.h"
#include "tests/sim/reboot/admin.h"

namespace nodelock::sim {
namespace {

class RollOut {
 public:
  explicit RollOut(const Run& run) : site_(run, 1 + run.seed % 6), admin_(site_) {
    for (const char* name : {"reboot/a", "reboot/b", "reboot/c"}) {
      site_.group_locks[name] = {name, site_.dice.one_in(3) ? 2 : 1};
    }
    while (nodes_.size() < 1 + run.seed % 6)
      admin_.configure(nodes_.emplace_back(site_, nodes_.size()));
  }

  Tally run() {
    std::vector<std::thread> threads;
    threads.reserve(nodes_.size());
    for (Node& node : nodes_) threads.emplace_back(&Node::live, &node);
    try {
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
  void storm() {
    site_.calm = false;
    for (std::size_t i = 0; i < nodes_.size(); ++i) site_.checker.allow_any_reboots(i);
    const Millis gap = site_.dice.between(1min, 10min) / std::ssize(nodes_);
    for (std::int64_t left = site_.dice.below(60 * std::ssize(nodes_)); left > 0 && !site_.over;
         --left) {
      const std::size_t number = site_.dice.below(std::ssize(nodes_));
      admin_.disturb(nodes_[number], number);
      site_.turns.sleep(0, site_.dice.between(1ms, gap));
    }
  }

  /// Sometimes the other nodes want reboot after reboot, until node 0 has had its turn.
  void calm() {
    site_.calm = true;
    site_.note(0, "calm");
    for (std::size_t i = 0; i < nodes_.size(); ++i) {
      admin_.mend(nodes_[i]);
      site_.checker.allow_one_reboot(i);
    }
    const bool crowded = site_.dice.one_in(3);
    const Micros give_up = site_.turns.now() + 24h;
    while (!site_.over) {
      std::string unrest;
      for (std::size_t i = 0; i < nodes_.size(); ++i) {
        Node& node = nodes_[i];
        admin_.tend(node, i);
        if (crowded && nodes_[0].sentinel && node.unrest().empty() && !node.goes_down_at) {
          node.sentinel = node.prompted = true;
          site_.checker.allow_one_reboot(i);
        }
        if (const std::string why = node.unrest(); unrest.empty() && !why.empty()) {
          unrest = format("node {}: {}; it says: {}", i, why, node.verdict.text);
        }
      }
      if (unrest.empty()) return;
      if (site_.turns.now() > give_up) throw Violation("a day after the last fault, " + unrest);
      site_.turns.sleep(0, 1min);
    }
  }

  Site site_;
  Admin admin_;
  std::deque<Node> nodes_;
};

}  // namespace
}  // namespace nodelock::sim

int main(int argc, char** argv) {
  using namespace nodelock::sim;
  return run_seeds(argc, argv, "Checks nodelock-reboot's promises under simulated faults.",
                   [](const Run& run) { return RollOut(run).run(); });
}
