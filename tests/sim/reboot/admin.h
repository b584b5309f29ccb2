// All that happens to the nodes from outside: orders, config edits and faults.
#pragma once

#include "cli/rollout/orders/notes.h"
#include "tests/sim/reboot/node.h"

namespace nodelock::sim {

class Admin {
 public:
  explicit Admin(Site& site) : site_(site), dice_(site.dice) {}

  /// Returns settings that differ from node to node, and under which a reboot is possible.
  Config some_config();
  /// Does one random thing to the node.
  void disturb(Node& node);
  /// Ends every fault, and takes back every order that forbids a reboot.
  void mend(Node& node);
  /// Says `resume`, if the node says that it needs a person.
  void tend(Node& node);

 private:
  void tell_fleet(const rollout::Order& order);
  void record(Node& node, std::string_view kind) { site_.record(node.hardware().number, kind); }
  void edit_config(Node& node);
  void give_order(Node& node);
  void inject_fault(Node& node);
  void force_release(Node& node);
  void start_job(Node& node);
  void resume(Node& node);

  Site& site_;
  Dice& dice_;
};

}  // namespace nodelock::sim
