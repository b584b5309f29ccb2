// A node that never returns cannot run its failed.d. So in each period, one of the services that
// have such hooks reads the rows, and runs them for each lost node and each halt that is new.
#pragma once

#include "cli/reboot/driver/machine.h"

namespace nodelock::reboot {

class Patrol {
 public:
  explicit Patrol(Machine& machine) : machine_(machine) {}

  /// Call this at the end of each pass. Whatever fails is left to the next round.
  void make_round(const Plan& plan, const rollout::Identity& identity);

 private:
  Machine& machine_;
  BootTime due_;
};

}  // namespace nodelock::reboot
