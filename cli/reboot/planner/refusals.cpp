// What the coordinator asks of the agents, and what it means when they refuse.
#include "cli/reboot/planner/planner.h"
#include "protocol/base/duration.h"
#include "protocol/base/limits.h"
#include "protocol/base/text.h"

namespace nodelock::reboot {
namespace {

/// Returns whether the agent will refuse the same in every pass, until a person changes something.
bool is_lasting(const Error& error) {
  return error.code == Code::denied || error.code == Code::invalid ||
         error.code == Code::protocol || (error.code == Code::limit && error.max_ttl);
}

}  // namespace

Acquire request_of(const Settings& settings, const Action& action, const Attempt& attempt) {
  const LockName& lock = action.locks.front();
  return {.name = lock.name,
          .owner = attempt.owner,
          .ttl = settings.lock_ttl,
          .reason = attempt.reason,
          .wait = action.span,
          .slots = lock.fleet ? std::optional(action.slots) : std::nullopt,
          .on_expiry = settings.expiry_of_holds()};
}

Acquire dry_run_of(const Settings& settings, const LockName& lock) {
  Acquire request = request_of(settings, {.locks = {lock}}, {.owner = "nodelock-reboot"});
  // The max-ttl also limits the delay of a release.
  request.ttl = std::max(settings.lock_ttl, settings.release_delay_of(lock.fleet));
  request.dry_run = true;
  return request;
}

Verdict Planner::refusal(const LockName& lock, const Error& error) const {
  if (is_lasting(error)) return refused(error.code, error.message);
  switch (error.code) {
    case Code::halted:
      return {NodeState::halted, cause_of(lock), error.code, error.message,
              format("{} is halted{}", lock.name, error.node ? " by " + *error.node : "")};
    case Code::busy:
      return deferred(cause_of(lock), error.message, format("{} is held", lock.name));
    case Code::not_held:
      return deferred(cause_of(lock), format("the lock was lost: {}", error.message));
    case Code::unavailable:
      return {NodeState::deferred, Cause::unavailable, error.code, error.message,
              format("{} cannot be reached", lock.fleet ? "the fleet" : "the agent")};
    default:
      return {NodeState::deferred,
              error.code == Code::storage ? Cause::unavailable : cause_of(lock), error.code,
              error.message};
  }
}

/// Returns why the agent would refuse the hold or its release, or would cut the hold short.
std::optional<Verdict> Planner::refused_terms(const LockName& lock, const LockView& view) const {
  if (group_of(settings_, lock) == nullptr && lock != LockName{false, settings_.lock})
    return std::nullopt;
  if (lock.fleet && settings_.lock_ttl < limits::fleet_min_ttl)
    return refused(Code::limit, "the lock-ttl is too short: the least in a fleet is 10s");

  if (view.refusal && view.refusal->max_ttl) {
    const Millis most = *view.refusal->max_ttl;
    const auto above = [&](const char* key, Millis value) {
      return refused(Code::limit,
                     format("the {} of {} is above the agent's max-ttl for {}, which is {}", key,
                            format_duration(value), lock.name, format_duration(most)));
    };
    if (settings_.lock_ttl > most) return above("lock-ttl", settings_.lock_ttl);
    if (settings_.release_delay > most) return above("lock-release-delay", settings_.release_delay);
    return above("slot-release-delay", settings_.slot_release_delay);
  }
  // An agent that is full still renews the holds that it has.
  if (view.refusal && !seen_.ordinary_user && (is_lasting(*view.refusal) || !holds(view)))
    return refusal(lock, *view.refusal);

  for (const HoldInfo& hold : view.status.holds) {
    if (state_.attempt && hold.owner == attempt().owner) return cut_short(hold);
  }
  return cut_short({.name = lock.name, .max_hold = view.max_hold});
}

Millis Planner::least_after_renewal() const {
  return settings_.lock_ttl - std::min<Millis>(settings_.lock_ttl / 10, 1s);
}

/// A node must have its whole lock-ttl to come back in, from the last renewal on. The last look
/// follows that renewal, and finds a max-hold that has been lowered since.
std::optional<Verdict> Planner::cut_short(const HoldInfo& hold) const {
  const Micros needed = pass_.phase == Phase::last_look
                            ? least_after_renewal() - attempt().at.age(now_)
                            : settings_.lock_ttl + delay_left();
  if (!hold.max_hold || longest_life(hold) > needed) return std::nullopt;
  return refused(
      Code::limit,
      format("the agent's max-hold for {} is {}, which leaves less than the lock-ttl of {} "
             "after the hooks and the reboot-delay; raise the max-hold, or lower the lock-ttl",
             hold.name, format_duration(*hold.max_hold), format_duration(settings_.lock_ttl)));
}

}  // namespace nodelock::reboot
