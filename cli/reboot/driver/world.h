// Carries out what the planner asks for, on a machine and its agents. It decides nothing.
#pragma once

#include "cli/reboot/driver/agents.h"
#include "cli/reboot/driver/patrol.h"

namespace nodelock::reboot {

/// The tests override look() and act() only to watch them.
class World {
 public:
  World(Machine& machine, Agents& agents) : machine_(machine), agents_(agents) {}
  virtual ~World() = default;

  Machine& machine() const { return machine_; }
  /// Fills in what is observed before each decision. It never waits.
  const Settings& observe(Observations& seen);
  /// Adds the answer to `seen`, for an effect that only looks.
  virtual void look(const Effect& effect, const State& state, Observations& seen, const Stop& stop);
  /// A hold that it takes is renewed until it is released, or until the work or the pass has ended.
  virtual Completion act(const Plan& plan, const Stop& stop);

 private:
  Machine& machine_;
  Agents& agents_;
  Patrol patrol_{machine_};
  bool is_terminating_ = false;
  std::vector<std::string> logged_warnings_;
};

inline bool never_stop() { return false; }

}  // namespace nodelock::reboot
