// What the state of the locks means for this node.
#include "cli/reboot/planner/planner.h"
#include "protocol/base/duration.h"
#include "protocol/base/limits.h"
#include "protocol/base/phrases.h"
#include "protocol/base/text.h"

namespace nodelock::reboot {

/// A hold that is being renewed always seems to end soon. Only `run` and reboot scripts bind a hold
/// to the boot without a process, and `run` will renew its hold.
bool may_outlast(const HoldInfo& hold, Millis wait) {
  if (hold.remaining > wait) return true;
  if (hold.releasing) return false;
  if (hold.on_expiry == OnExpiry::halt) return true;
  const bool is_renewed = hold.deadline > hold.acquired + hold.ttl || (hold.this_boot && !hold.pid);
  return is_renewed && longest_life(hold) > wait;
}

std::string short_holders(std::string_view name, const std::vector<HoldInfo>& holds) {
  constexpr std::size_t most_shown = 3;
  std::string text = format("{} is held by ", name);
  for (std::size_t i = 0; i < std::min(holds.size(), most_shown); ++i) {
    text += format("{}{}", i == 0 ? "" : ", ", holds[i].node.value_or(holds[i].owner));
  }
  return holds.size() > most_shown ? text + " and more" : text;
}

std::vector<LockName> locks_of(const Settings& settings, const State& state) {
  std::set<LockName> locks{{false, settings.lock}};
  for (const Group& group : settings.groups) locks.insert({true, settings.lock_of(group.name)});
  if (state.attempt) {
    locks.insert({false, state.attempt->lock});
    for (const std::string& slot : state.attempt->slots) locks.insert({true, slot});
  }
  return {locks.begin(), locks.end()};
}

Millis longest_life(const HoldInfo& hold) {
  if (!hold.max_hold) return limits::duration;
  return hold.remaining + to_millis(hold.acquired + *hold.max_hold - hold.deadline);
}

bool is_own_halt(const LockName& lock, const LockView& view, const State& state) {
  if (!view.is(Code::halted)) return false;
  return !lock.fleet ||
         view.error->owner == (state.attempt ? state.attempt->owner : state.last_owner);
}

Action Planner::look_at_locks() const { return {Kind::look_at_locks, locks_of(settings_, state_)}; }

bool Planner::holds(const LockView& view) const {
  return state_.attempt &&
         std::any_of(view.status.holds.begin(), view.status.holds.end(),
                     [&](const HoldInfo& hold) { return hold.owner == attempt().owner; });
}

Verdict Planner::while_waiting_for(const LockName& lock) const {
  const auto& views = seen_.answers.locks;
  if (!views || views->at(lock).status.holds.empty() || holds(views->at(lock))) {
    return deferred(cause_of(lock), format("waiting for the lock {}", lock.name));
  }
  const std::vector<HoldInfo>& others = views->at(lock).status.holds;
  return deferred(cause_of(lock),
                  format("waiting while {}", describe_holders(others, others.size())),
                  short_holders(lock.name, others));
}

std::optional<Verdict> Planner::halt_among(bool only_own) const {
  if (!seen_.answers.locks) return std::nullopt;
  for (const auto& [lock, view] : *seen_.answers.locks) {
    const bool own = is_own_halt(lock, view, state_);
    if (!view.is(Code::halted) || (only_own && !own)) continue;
    Verdict verdict = refusal(lock, *view.error);
    if (own)
      verdict.text += " (or, for every lock that this node has halted: nodelock-reboot resume)";
    return verdict;
  }
  return std::nullopt;
}

/// Returns an obstacle that waiting for the locks would not overcome.
std::optional<Verdict> Planner::lock_obstacle() const {
  if (auto halt = halt_among(false)) return halt;
  for (const auto& [lock, view] : *seen_.answers.locks) {
    const bool hidden = seen_.ordinary_user && view.is(Code::denied);
    if (view.error && !view.is(Code::not_held) && !hidden) return refusal(lock, *view.error);
    if (auto verdict = refused_terms(lock, view)) return verdict;
  }
  for (const auto& [lock, view] : *seen_.answers.locks) {
    if (auto verdict = long_hold(lock, view)) return verdict;
  }
  return std::nullopt;
}

/// A waiting reboot holds new jobs back. So it does not queue behind a hold that outlasts its wait.
std::optional<Verdict> Planner::long_hold(const LockName& lock, const LockView& view) const {
  if (lock != LockName{false, settings_.lock} || holds(view)) return std::nullopt;
  const Millis wait = time_to_wait();
  for (const HoldInfo& hold : view.status.holds) {
    if (hold.remaining <= wait) continue;
    return deferred(Cause::lock,
                    format("{}; that is longer than the {} that it would wait",
                           describe_holders({&hold, 1}, 1), format_duration(wait)),
                    short_holders(lock.name, {hold}));
  }
  return std::nullopt;
}

/// Returns the holders that a pass would wait for, though they may not leave in time.
std::optional<Verdict> Planner::outlasting_holders() const {
  const Millis wait = time_to_wait();
  if (auto group = full_group(wait)) return group;
  const LockName lock{false, settings_.lock};
  const LockView& view = seen_.answers.locks->at(lock);
  const std::vector<HoldInfo>& all = view.status.holds;
  const bool may_stay = !view.status.waiters.empty() ||
                        std::any_of(all.begin(), all.end(),
                                    [&](const HoldInfo& hold) { return may_outlast(hold, wait); });
  if (!may_stay || holds(view)) return std::nullopt;
  return deferred(Cause::lock, describe_holders(all, view.status.hold_count()),
                  short_holders(lock.name, all));
}

/// `resume --all` cannot reach this node's own lock, so the coordinator resumes it. The order
/// counts only for a halt that a reboot caused before the order was given.
std::optional<Planner::Decision> Planner::obey_fleet_resume() const {
  constexpr Micros clock_slack = 3s;
  const LockName lock{false, settings_.lock};
  if (!settings_.fleet() || pass_.locks_tried.contains(lock)) return std::nullopt;
  const auto view = seen_.answers.locks->find(lock);
  if (view == seen_.answers.locks->end() || !view->second.is(Code::halted)) return std::nullopt;
  const Error& halt = *view->second.error;
  if (halt.owner != state_.last_owner) return std::nullopt;

  if (!seen_.answers.fleet) return Decision{{Kind::ask_fleet}};
  const rollout::FleetResume* resume = seen_.answers.fleet->last_resume_of(addressee());
  if (resume == nullptr || resume->age > halt.ago.value_or(0ms) + clock_slack) return std::nullopt;
  return Decision{{Kind::resume_lock, {lock}}, halt_among(true)};
}

}  // namespace nodelock::reboot
