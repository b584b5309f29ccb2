// What the coordinator asks of the agents, and what their answers mean for this node.
#pragma once

#include "cli/reboot/conditions/case.h"

namespace nodelock::reboot {

/// Returns the node's own lock and those of its groups, and `others`.
std::vector<LockName> locks_of(const Settings& settings, const std::vector<LockName>& others = {});
/// Returns the group that `lock` is the lock of, or null.
const Group* group_of(const Settings& settings, const LockName& lock);
inline Cause cause_of(const LockName& lock) { return lock.fleet ? Cause::slot : Cause::lock; }

Effect look_at_locks(const Case& c);
/// The request of a take_lock effect.
Acquire request_of(const Settings& settings, const Effect& effect, const std::string& owner,
                   const std::string& reason);
/// The request that finds out whether the agent accepts the settings for `lock`.
Acquire dry_run_of(const Settings& settings, const LockName& lock);

/// Returns whether the open attempt has a hold in `view`.
bool holds(const Case& c, const LockView& view);
/// Returns whether `hold` may still be in the way after `wait`.
bool may_outlast(const HoldInfo& hold, Millis wait);
/// Returns whether `view` shows a halt that `nodelock-reboot resume` may end.
bool is_own_halt(const LockName& lock, const LockView& view, const std::string& owner);
/// A renewal that leaves less than this has been cut short by a max-hold.
Millis least_after_renewal(const Settings& settings);

Verdict refusal(const LockName& lock, const Error& error);
/// For a question to the fleet that has ended in `error`, if it has.
Objection cannot_ask(const Situation& at, const std::optional<Error>& error,
                     std::string_view question);

/// Finds nothing if the locks have not been looked at.
Objection halt_among(const Case& c, bool only_own);
/// Returns why the agent would refuse the hold or its release, or would cut the hold short.
Objection refused_terms(const Case& c, const LockName& lock, const LockView& view);
/// Returns an obstacle that waiting for the locks would not overcome.
Objection lock_obstacle(const Case& c);
/// Returns the holders of the node's own lock, if they may outlast the wait for it.
Objection outlasting_jobs(const Case& c);

}  // namespace nodelock::reboot
