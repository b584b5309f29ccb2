// The planner: (settings, state, observations, now) -> (state, verdict, action, when to look
// again).
//
// It does no I/O and reads no clock. The service, --once, --dry-run and status all go by it.
#pragma once

#include <set>

#include "cli/reboot/planner/observations.h"
#include "cli/reboot/planner/settings.h"

namespace nodelock::reboot {

/// What one pass remembers from one decision to the next. A crash loses it.
struct Pass {
  // Set by whoever begins the pass.
  bool service = false;
  bool backs_off = false;    ///< false for --once, and after a new order
  bool may_begin = true;     ///< false for an order that only closes an attempt
  bool report_only = false;  ///< it only reports, so a lock that it may not see does not count
  bool attending = false;    ///< the attempt that is under way began in this pass

  BootTime waiting_since;
  std::set<LockName> held;
  bool asking = false;  ///< the locks looked worth asking for
  bool giving_back = false;
  std::int64_t polls = 0;
  BootTime sleep_until;
  std::optional<Verdict> waiting_for;
  bool renewed = false;

  std::set<std::string> hooks_tried;  ///< those that are not run again in this pass
  std::set<LockName> locks_tried;
  std::size_t checks_passed = 0;
  std::optional<BootTime> checking_since;
  std::optional<Stamp> refused_retry;  ///< the request
  std::optional<Verdict> trouble;      ///< what the pass ends with, once the rest has been tried
  std::optional<Verdict> result;       ///< set when nothing is left to do but failed.d
  std::optional<BootTime> retry_at;
};

struct Memory {
  State state;
  Pass pass;
};

struct Need {
  std::string reason;
  WallTime since;
  bool urgent = false;  ///< `request --now`
};

struct Plan {
  Memory memory;  ///< its state must be stored before the action begins
  Action action;
  std::optional<Verdict> verdict;  ///< may be missing while the action only looks
  std::optional<Need> need;
  BootTime look_again;  ///< at the end of a pass: when the service makes the next one
};

Plan plan(const Settings& settings, Memory memory, const Observations& seen, const Stamp& now);

/// The node's own lock and those of its groups, as the settings and the attempt name them.
std::vector<LockName> locks_of(const Settings& settings, const State& state);
/// Returns whether `view` shows a halt that `nodelock-reboot resume` may end.
bool is_own_halt(const LockName& lock, const LockView& view, const State& state);

}  // namespace nodelock::reboot
