// The loop around the planner: observe, plan, store, act. It decides nothing itself.
#pragma once

#include <functional>

#include "cli/reboot/planner/plan.h"

namespace nodelock::reboot {

/// Says whether to break off. It is asked whenever something happens, and at least every second.
using Stop = std::function<bool()>;

/// The real machine, or a simulated one.
class World {
 public:
  virtual ~World() = default;

  virtual Stamp now() = 0;
  /// Reads the settings, and fills in the observations that are made before each decision. This
  /// runs between the last look and the reboot command too, so it must never wait.
  virtual const Settings& observe(Observations& seen) = 0;
  /// Adds the answer to `seen`, for an action that only looks.
  virtual void look(const Action& action, const State& state, Observations& seen,
                    const Stop& stop) = 0;

  /// Returns why the state could not be stored, or "".
  virtual std::string store(const State& state) = 0;
  /// Returns what store() would, but stores nothing.
  virtual std::string storage_fault() = 0;

  /// A hold that it takes is renewed until it is released, or until the reboot or the pass's end.
  /// For a reboot, it keeps orders out, asks `stop` one last time, and only then runs the command.
  virtual Completion act(const Plan& plan, const Stop& stop) = 0;
};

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
