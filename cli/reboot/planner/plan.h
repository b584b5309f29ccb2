// The planner: (settings, state, observations, now) -> (state, verdict, effect, when to look
// again).
//
// It does no I/O and reads no clock. The service, --once, --dry-run and status all go by it. It
// only connects three parts: the needs, the conditions and the attempts.
#pragma once

#include "cli/reboot/conditions/locks.h"
#include "cli/reboot/planner/state.h"

namespace nodelock::reboot {

/// What one decision hands to the next.
struct Memory {
  Memory() = default;
  /// Begins a pass.
  Memory(State stored, Trigger why, Purpose what_for = Purpose::act);

  State state;
  Trigger trigger = Trigger::once;
  Purpose purpose = Purpose::act;
  std::optional<Verdict> result;  ///< set when nothing is left to do but failed.d
};

struct Plan {
  Memory memory;
  Effect effect;
  std::optional<Verdict> verdict;  ///< may be missing while the effect only looks
  std::optional<Need> need;
  BootTime look_again;  ///< at the end of a pass: when the service makes the next one
  rollout::Report report;
  bool watches_health = false;

  const std::optional<Attempt>& attempt() const { return memory.state.attempts.open; }
  /// Returns whether the state must be stored before the effect begins.
  bool stores_first() const;
};

Plan plan(const Settings& settings, Memory memory, const Observations& seen, const Stamp& now);

/// Returns the row that the node would post after `plan`, with this verdict.
rollout::Row row_for(const Settings& settings, Plan plan, const Verdict& verdict,
                     const Observations& seen, const Stamp& now);

/// Returns every pause, freeze and other condition of time that is against a needed reboot.
std::vector<Verdict> objections(const Settings& settings, const State& state,
                                const Observations& seen, const Stamp& now);

/// Returns why the agent would refuse the settings for `lock`, which has been looked at.
Objection refusal_of(const Settings& settings, const LockName& lock, const Observations& seen,
                     const Stamp& now);

}  // namespace nodelock::reboot
