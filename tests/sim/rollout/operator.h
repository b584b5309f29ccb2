// The people and the programs that talk to the fleet from outside: admins, and FleetLock nodes.
#pragma once

#include "cli/rollout/report/progress.h"
#include "tests/sim/machine/fake_machine.h"
#include "tests/sim/rollout/promises.h"

namespace nodelock::sim {

/// One actor watches the table, one gives orders, and one starts roll-outs and waits for them.
class Operators {
 public:
  Operators(Stage& stage, Promises& promises, std::deque<Server>& servers, std::size_t node)
      : stage_(stage), promises_(promises), servers_(servers), node_(node) {}

  /// Returns when the last `status --all` that gave 0 began.
  Micros all_idle_at() const { return all_idle_at_; }

 private:
  struct View {
    rollout::Orders orders;
    rollout::Picture picture;
  };

  std::optional<View> look(Actor& actor);
  bool ask(Actor& actor, const Request& request);
  bool give(Actor& actor, const rollout::Order& order) {
    return ask(actor, note_for(order, stage_.wall()));
  }

  void watch();
  void give_orders();
  void pause();
  void hold();
  void resume();
  void excuse(bool for_good);
  void maintain();
  bool give_by_name(Actor& actor, rollout::Order order, const rollout::Row& row);
  void restore(const rollout::Order& request);
  void start_roll_outs();
  void request(const View& view);
  void wait(const View& view);
  void follow(rollout::Progress progress, const std::string& id, Micros asked_at);

  Stage& stage_;
  Promises& promises_;
  std::deque<Server>& servers_;
  std::size_t node_;
  Micros all_idle_at_{};
  std::int64_t requests_ = 0;
  Actor watcher_{stage_, [this] { watch(); }};
  Actor admin_{stage_, [this] { give_orders(); }};
  Actor starter_{stage_, [this] { start_roll_outs(); }};
};

/// Asks as Zincati does, each time through any server.
class FleetLockNode {
 public:
  FleetLockNode(Stage& stage, Promises& promises, Server& server, std::size_t agents)
      : stage_(stage), promises_(promises), server_(server), agents_(agents) {}

 private:
  void live();
  bool ask(bool for_a_slot);

  Stage& stage_;
  Promises& promises_;
  Server& server_;
  std::size_t agents_;
  Actor actor_{stage_, [this] { live(); }};
};

}  // namespace nodelock::sim
