// nodelock-sim-rollout: coordinators, FleetLock nodes and admins on real fleet agents, through
// storms of faults and the calm after each.
#include "tests/sim/rollout/coordinator.h"
#include "tests/sim/rollout/operator.h"

namespace nodelock::sim {
namespace {

/// The last coordinator is a spare in a group of its own, which boots from images of the others.
constexpr std::size_t coordinators = 6;
constexpr std::size_t fleetlock_nodes = 2;

class WholeRollOut {
 public:
  explicit WholeRollOut(const Run& run)
      : stage_(run, {"n0", "n1", "n2", "n3", "n4", "n5", "admin"}) {
    Dice& dice = stage_.dice();
    const bool has_canary = dice.one_in(2);
    const bool disagree = dice.one_in(2);
    const std::array<rollout::Group, 2> groups{some_group("a"), some_group("b")};
    const auto usual = static_cast<rollout::OnLoss>(run.seed % 3);
    for (std::size_t i = 0; i < coordinators + fleetlock_nodes; ++i) {
      Server& server =
          servers_.emplace_back(Server{format("n{}", i), common_settings(), i >= coordinators});
      reboot::Settings& settings = server.settings;
      settings.on_expiry = dice.one_in(4) ? static_cast<rollout::OnLoss>(dice.below(3)) : usual;
      settings.groups = {disagree ? some_group(groups.at(i % 2).name) : groups.at(i % 2)};
      if (i == coordinators - 1) settings.groups = {{"spare"}};
      server.checks_its_cluster = run.seed % 4 == 3 && i % 2 == 0 && i < coordinators;
      server.is_primary = run.seed % 4 == 2 && i % 4 == 0 && i < coordinators;
      if (server.is_primary) settings.last_if = "primary";
      if (i == 3) settings.groups.push_back(groups[0]);
      const bool is_canary = has_canary && i == 1;
      if (i < coordinators && (dice.one_in(3) || is_canary))
        settings.soak = dice.one_in(3) ? 14min : 1min;
      if (is_canary) settings.groups.push_back({"canary"});
      if (has_canary && (i == 2 || i == 3)) settings.after = {"canary"};
      if (server.is_fleetlock) {
        guests_.emplace_back(stage_, promises_, server, coordinators + 1);
      } else {
        coordinators_.emplace_back(stage_, promises_, server, i);
      }
    }
  }

  Tally run() {
    calm();
    while (!stage_.has_had_its_steps()) {
      storm();
      calm();
    }
    return stage_.tally();
  }

 private:
  rollout::Group some_group(const std::string& name) {
    Dice& dice = stage_.dice();
    return dice.one_in(4) ? rollout::Group{name, 50, true}
                          : rollout::Group{name, 1 + dice.below(2)};
  }

  reboot::Settings common_settings() {
    reboot::Settings settings;
    settings.agent_timeout = agent_timeout;
    settings.lock_ttl = roll_out_ttl;
    settings.lock_wait = stage_.dice().between(1min, 15min);
    settings.min_interval = 0ms;
    settings.accept_requests = true;
    settings.health_checks = {"check"};
    settings.health_wait = 20s;
    settings.max_repeats = 1000;
    return settings;
  }

  void run_for(Micros span) {
    for (const Micros until = stage_.now() + span; stage_.now() < until;) stage_.step();
  }

  void disturb(Server& server) {
    const std::int64_t choice = stage_.dice().below(server.is_victim ? 12 : 3);
    // A sentinel that appears during a reboot would be cleared by it unseen.
    if (choice == 0 && !server.sentinel_since && !server.is_out() && !server.off_since) {
      stage_.record("sentinel", server.name);
      server.sentinel_since = stage_.now();
    }
    if (choice == 3)
      server.sick_since = server.sick_since ? std::nullopt : std::optional(stage_.now());
    if (choice == 4) server.action_fails = true;
    if (choice == 5) server.crashes = true;
    if (server.off_since || server.is_fleetlock) return;
    if (choice == 6) server.loses_power = true;
    if (choice == 7) server.shuts_down = true;
    // A node that has lost its row too has no way of knowing what it has done.
    if (choice == 8 && server.has_a_row) server.loses_state = server.crashes = true;
    if (choice == 9 && stage_.dice().one_in(2)) server.gets_new_id = server.loses_power = true;
    if (choice >= 9 && server.name == "n5" && !server.is_out()) {
      server.image = servers_.at(stage_.dice().below(coordinators - 1)).state;
      server.loses_power = true;
    }
  }

  void storm() {
    Dice& dice = stage_.dice();
    stage_.begin_storm();
    for (Server& server : servers_) {
      server.is_victim = dice.one_in(3);
      server.has_a_row = true;
      server.may_be_in_maintenance = false;
      for (Order& order : server.requests) order.is_spent = order.may_be_cancelled = true;
    }
    const Millis gap = dice.between(20s, 2min);
    for (const Micros end = stage_.now() + dice.between(5min, 40min); stage_.now() < end;
         run_for(dice.between(1s, gap))) {
      if (dice.one_in(2)) stage_.inject_fault();
      disturb(dice.among(servers_));
      disturb(dice.among(servers_));
    }
  }

  /// Once the faults stop, every node does what it has to, and then the table shows 0.
  void calm() {
    stage_.calm_down();
    for (Server& server : servers_) {
      server.sick_since.reset();
      server.action_fails = false;
    }
    Micros owed_until = stage_.now() + 1min;
    for (const Micros give_up = stage_.now() + 12h; operators_.all_idle_at() <= owed_until;
         run_for(10s)) {
      const std::string debt = promises_.debt();
      if (!debt.empty()) owed_until = stage_.now() + 1min;
      if (stage_.now() > give_up)
        throw Violation("twelve hours after the last fault, " +
                        (debt.empty() ? "status --all is not 0" : debt));
    }
  }

  Stage stage_;
  std::deque<Server> servers_;
  Promises promises_{stage_, servers_};
  std::deque<SimulatedCoordinator> coordinators_;
  std::deque<FleetLockNode> guests_;
  Operators operators_{stage_, promises_, servers_, coordinators};
};

}  // namespace
}  // namespace nodelock::sim

int main(int argc, char** argv) {
  using namespace nodelock::sim;
  const Coverage coverage{.steps = 1'500'000,
                          .kinds = {"reboot",
                                    "action",
                                    "FleetLock reboot",
                                    "FleetLock 503",
                                    "power cut",
                                    "crash",
                                    "pause",
                                    "shared hold",
                                    "resume --all",
                                    "excuse",
                                    "forget",
                                    "clean shutdown",
                                    "lost state",
                                    "new id",
                                    "clone",
                                    "restored order",
                                    "tells of another node",
                                    "shown as down health",
                                    "shown as down stopped",
                                    "shown as down maintenance",
                                    "shown as excused",
                                    "begins beside another node",
                                    "goes after the canary",
                                    "goes after a replica",
                                    "wait exits 0",
                                    "request --wait exits 0",
                                    "status halted",
                                    "shown as lost",
                                    "shown as deferred slot",
                                    "shown as deferred after",
                                    "shown as recovering soak",
                                    "election",
                                    "lost reply"}};
  return run_seeds(
      argc, argv, "Checks the promises of a whole roll-out under simulated faults.",
      [](const Run& run) { return WholeRollOut(run).run(); }, coverage);
}
