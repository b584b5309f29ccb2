// The loop around the planner: observe, plan, store, act. It decides nothing itself.
#pragma once

#include "cli/reboot/driver/world.h"

namespace nodelock::reboot {

class Driver {
 public:
  /// `stored` is what the state folder holds.
  Driver(World& world, State stored) : world_(world), stored_(stored), state_(std::move(stored)) {}

  /// Makes one pass. Returns its last plan.
  Plan make_pass(Trigger trigger);

  /// It is ahead of the state folder while that cannot be written.
  State& state() { return state_; }

 private:
  Plan decide(const Memory& memory, Observations& seen);
  void carry_out(const Plan& plan, Memory& memory, Observations& seen);

  World& world_;
  State stored_;
  State state_;
};

}  // namespace nodelock::reboot
