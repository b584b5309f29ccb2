// All that happens to the nodes from outside: orders, config edits and faults.
#pragma once

#include "tests/sim/reboot/node.h"

namespace nodelock::sim {

class Admin {
 public:
  explicit Admin(Site& site) : site_(site), dice_(site.dice) {}

  void configure(Node& node);
  /// Does one random thing to the node.
  void disturb(Node& node, std::size_t number);
  /// Ends every fault, and takes back every order that forbids a reboot.
  void mend(Node& node);
  /// Says `resume`, if the node says that it needs a person.
  void tend(Node& node, std::size_t number);

 private:
  void set_calendar(Node& node, bool windows, bool frozen);
  void choose_groups(Node& node);
  void give_order(Node& node, std::size_t number);
  void inject_fault(Node& node, std::size_t number);
  void resume(Node& node, std::size_t number);

  Site& site_;
  Dice& dice_;
};

}  // namespace nodelock::sim
