// The holds of one attempt: the node's lock and, with --fleet, a slot of the group's.
#pragma once

#include <functional>
#include <optional>
#include <string>

#include "cli/reboot/runner.h"
#include "cli/reboot/settings.h"
#include "cli/reboot/state.h"

namespace nodelock::reboot {

/// Every call throws Failure, with `busy` if the reboot is only to be put off.
class Locks {
 public:
  Locks(const Settings& settings, Runner& runner);

  /// Throws unless the node's lock could be had within `wait`.
  void check_worth_waiting(Millis wait);
  /// Takes the holds within `wait`, and has the runner renew them. Returns the local token, or
  /// nothing if `stop` said so first.
  std::optional<Token> take(const Attempt& attempt, Millis wait, const Runner::Stop& stop);
  /// Why the holds cannot be relied on any more, if they cannot.
  std::optional<std::string> lost() const;
  /// Gives each hold its whole TTL, and stops renewing.
  void renew_for_reboot();
  /// Releases whatever the attempt's owner still holds.
  void release(const Attempt& attempt, Millis delay, const std::string& reason);
  /// Whether the attempt's local hold is live; nothing if the agent cannot say. Never throws.
  std::optional<bool> still_held(const Attempt& attempt);

  /// The answer to `status`, a failure to reach the agent included. Never throws.
  Reply look(bool fleet);
  /// For a reply from look(true): what keeps this node from a slot, if anything.
  std::optional<Error> slot_obstacle(const Reply& status) const;

 private:
  std::optional<Token> acquire(Client& client, const Acquire& request, const Runner::Stop& stop);
  bool await_free_slot(BootTime until, const Runner::Stop& stop);

  const Settings& settings_;
  Runner& runner_;
  Client local_;
  Client fleet_;
};

}  // namespace nodelock::reboot
