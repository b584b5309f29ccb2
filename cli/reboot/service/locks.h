// The coordinator's business with the two agents, and the holds that it keeps renewed.
#pragma once

#include <list>
#include <optional>
#include <string>

#include "cli/reboot/planner/plan.h"
#include "cli/reboot/settings/config.h"
#include "protocol/client/hold_renewer.h"

namespace nodelock::reboot {

/// A call that changes something throws Failure if the agent refuses, or does not answer.
class Locks {
 public:
  explicit Locks(const Config& config) : config_(config) {}

  Client client(bool fleet) const;
  /// Never throws: a failure to reach the agent is an error in the view.
  LockView look(const LockName& lock) const;

  /// Returns the hold, and keeps it renewed. Returns nullopt if the wait was broken off.
  std::optional<HoldInfo> take(const Action& action, const Attempt& attempt,
                               const Interruption& interruption);
  std::vector<HoldInfo> renew_all(Millis ttl);
  void extend(const Action& action, const Attempt& attempt) const;
  /// A hold that is gone already is no error. Returns whether it had expired.
  bool release(const Action& action, const Attempt& attempt);
  void stop_renewing() { kept_.clear(); }
  /// Returns why the holds cannot be relied on any more; empty while they can.
  std::string lost() const;

  /// Call step() when one of these is ready, or at wake_at().
  std::vector<pollfd> descriptors() const;
  BootTime wake_at() const;
  void step();

 private:
  struct Kept {
    LockName lock;
    Client client;
    std::optional<HoldRenewer> renewer;
  };

  const Config& config_;
  std::list<Kept> kept_;
};

}  // namespace nodelock::reboot
