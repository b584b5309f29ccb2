// The machine that a coordinator runs on: Linux, or the fake of the tests. It is all that does I/O.
#pragma once

#include "cli/reboot/driver/agent_line.h"
#include "cli/reboot/planner/plan.h"

namespace nodelock::reboot {

class Machine {
 public:
  virtual ~Machine() = default;

  virtual Stamp now() = 0;
  virtual const Settings& settings() const = 0;
  /// Follows the config file, and fills in what is observed before each decision. This runs between
  /// the last look and the reboot command too, so it must never wait.
  virtual void observe(Observations& seen) = 0;
  /// Asks the sentinel or the blockers, or lists hooks. It adds the answer to `seen`, unless `stop`
  /// breaks it off.
  virtual void look(const Effect& effect, const State& state, Observations& seen,
                    const Stop& stop) = 0;

  /// Returns why the state could not be stored, or "".
  virtual std::string store(const State& state) = 0;
  /// Returns what store() would, but stores nothing.
  virtual std::string storage_fault() = 0;
  /// While this is on, the health checks run again and again, and observe() shows the last round.
  virtual void watch_health(bool on) = 0;

  /// Runs a hook, a check or an action, or removes the spent orders.
  virtual Completion run(const Plan& plan, const Stop& stop) = 0;
  /// Keeps orders out, asks `stop` one last time, calls `begins`, and runs the reboot command.
  virtual Completion reboot(const Plan& plan, const Stop& stop,
                            const std::function<void()>& begins) = 0;

  virtual std::unique_ptr<AgentLine> connect(bool fleet) = 0;
  /// Returns false if `stop` said so before `until`. Every call that waits keeps the Agents going.
  virtual bool sleep(BootTime until, const Stop& stop) = 0;
  /// Adds a line to the coordinator's log.
  virtual void tell(std::string_view message) = 0;
};

}  // namespace nodelock::reboot
