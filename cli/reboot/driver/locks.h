// The coordinator's locks on the two agents, and the holds that it keeps renewed.
#pragma once

#include <list>

#include "cli/reboot/driver/machine.h"
#include "protocol/client/core/renewal.h"

namespace nodelock::reboot {

/// No call throws. A refusal, or an agent that does not answer, is the error of the result.
class Locks {
 public:
  explicit Locks(Machine& machine) : machine_(machine) {}

  LockView look(const LockName& lock) const;
  /// The hold is renewed until it is released, or until stop_renewing().
  Completion take(const Effect& effect, const Attempt& attempt, const Stop& stop);
  Completion renew_all(Millis ttl);
  Completion extend(const Effect& effect, const Attempt& attempt) const;
  /// A hold that is gone already is no error.
  Completion release(const Effect& effect, const Attempt& attempt);
  /// Ends the halt that `lock` has now. A lock that is not halted gives `not_held`.
  std::optional<Error> resume(const LockName& lock) const;

  void stop_renewing() { kept_.clear(); }
  /// Returns why the holds cannot be relied on any more; empty while they can.
  std::string lost() const;

  /// Call step() when one of these is ready, or at wake_at().
  std::vector<int> descriptors() const;
  BootTime wake_at() const;
  void step();

 private:
  struct Kept {
    LockName lock;
    std::unique_ptr<AgentLine> line;
    Renewal renewal;
  };

  Result call(const LockName& lock, const Request& request) const;
  Result find_hold(const LockName& lock, const Attempt& attempt) const;
  void forget(const LockName& lock);

  Machine& machine_;
  std::list<Kept> kept_;
};

}  // namespace nodelock::reboot
