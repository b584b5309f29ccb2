// The next version of one lock's record: the shared rules, run on what was last read. No I/O.
#pragma once

#include <optional>
#include <set>
#include <string>
#include <vector>

#include "agent/core/decision.h"
#include "agent/fleet/fleet_clock.h"
#include "agent/fleet/record.h"

namespace nodelock::fleet {

/// What is the same for all of an agent's locks.
struct Identity {
  const core::Rules& rules;
  std::uint64_t agent = 0;
  Millis keep_ended{};
};

struct Snapshot {
  Record record;
  std::size_t bytes = 0;
  gateway::Revision revision = 0;  ///< of the record; 0 if there is none
  /// The agents that were present, if they were read along with it.
  std::optional<std::set<std::uint64_t>> agents;
};

struct Asked {
  core::Ticket ticket = 0;
  core::Caller caller;
  Request request;
  BootTime arrived;
};

struct Draft {
  Record record;
  bool changed = false;  ///< it must be written before any of the outcome is shown
  core::Outcome outcome;
  Token next_token = 0;
  bool has_own_waiters = false;
  /// When it has to be looked at again, even if nobody writes.
  core::Instant due = core::never;
};

/// Applies the time, the withdrawals, and each request that is not in the queue already.
Draft make_draft(const std::string& name, const Snapshot& snapshot, const Identity& self,
                 FleetTime time, Token next_token, const std::vector<const Asked*>& requests,
                 const std::set<core::Ticket>& withdrawn);

}  // namespace nodelock::fleet
