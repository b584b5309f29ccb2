#include "cli/reboot/conditions/locks.h"

#include "cli/reboot/conditions/timing.h"
#include "cli/rollout/slots/objections.h"
#include "protocol/base/duration.h"
#include "protocol/base/limits.h"
#include "protocol/base/phrases.h"

namespace nodelock::reboot {
namespace {

using rollout::refused;
using rollout::short_holders;

/// Returns whether the agent will refuse the same in every pass, until a person changes something.
bool is_lasting(const Error& error) {
  return error.code == Code::denied || error.code == Code::invalid ||
         error.code == Code::protocol || (error.code == Code::limit && error.max_ttl);
}

/// Returns how long `hold` can still last, if it is renewed as far as its max-hold allows.
Millis longest_life(const HoldInfo& hold) {
  if (!hold.max_hold) return limits::duration;
  return hold.remaining + to_millis(hold.acquired + *hold.max_hold - hold.deadline);
}

/// A node must have its whole lock-ttl to come back in, from the last renewal on. The last look
/// follows that renewal, and finds a max-hold that has been lowered since.
Objection cut_short(const Case& c, const HoldInfo& hold) {
  const Micros needed = c.since_renewal ? least_after_renewal(c.settings) - *c.since_renewal
                                        : c.settings.lock_ttl + c.delay_left;
  if (!hold.max_hold || longest_life(hold) > needed) return std::nullopt;
  return refused(
      Code::limit,
      format("the agent's max-hold for {} is {}, which leaves less than the lock-ttl of {} "
             "after the hooks and the reboot-delay; raise the max-hold, or lower the lock-ttl",
             hold.name, format_duration(*hold.max_hold), format_duration(c.settings.lock_ttl)));
}

/// A waiting reboot holds new jobs back. So it does not queue behind a hold that outlasts its wait.
Objection long_hold(const Case& c) {
  const LockView& view = c.seen.answers.locks->at({false, c.settings.lock});
  if (holds(c, view)) return std::nullopt;
  const Millis wait = time_to_wait(c);
  for (const HoldInfo& hold : view.status.holds) {
    if (hold.remaining <= wait) continue;
    return deferred(Cause::lock,
                    format("{}; that is longer than the {} that it would wait",
                           describe_holders({&hold, 1}, 1), format_duration(wait)),
                    short_holders(hold.name, {hold}));
  }
  return std::nullopt;
}

}  // namespace

std::vector<LockName> locks_of(const Settings& settings, const std::vector<LockName>& others) {
  std::set<LockName> locks(others.begin(), others.end());
  locks.insert({false, settings.lock});
  for (const Group& group : settings.groups) locks.insert({true, settings.lock_of(group.name)});
  return {locks.begin(), locks.end()};
}

const Group* group_of(const Settings& settings, const LockName& lock) {
  for (const Group& group : settings.groups) {
    if (lock.fleet && lock.name == settings.lock_of(group.name)) return &group;
  }
  return nullptr;
}

Effect look_at_locks(const Case& c) {
  return {Effect::Kind::look_at_locks,
          c.holds != nullptr ? locks_of(c.settings, c.holds->locks()) : locks_of(c.settings)};
}

Acquire request_of(const Settings& settings, const Effect& effect, const std::string& owner,
                   const std::string& reason) {
  const LockName& lock = effect.locks.front();
  return {.name = lock.name,
          .owner = owner,
          .ttl = settings.lock_ttl,
          .reason = reason,
          .wait = effect.span,
          .slots = lock.fleet ? std::optional(effect.slots) : std::nullopt,
          .on_expiry = settings.expiry_of_holds()};
}

Acquire dry_run_of(const Settings& settings, const LockName& lock) {
  Acquire request = request_of(settings, {.locks = {lock}}, "nodelock-reboot", "");
  // The max-ttl also limits the delay of a release.
  request.ttl = std::max(settings.lock_ttl, settings.release_delay_of(lock.fleet));
  request.dry_run = true;
  return request;
}

bool holds(const Case& c, const LockView& view) {
  return c.holds != nullptr && std::ranges::any_of(view.status.holds, [&](const HoldInfo& hold) {
           return hold.owner == c.owner;
         });
}

/// A hold that is being renewed always seems to end soon. Only `run` and reboot scripts bind a hold
/// to the boot without a process, and `run` will renew its hold.
bool may_outlast(const HoldInfo& hold, Millis wait) {
  if (hold.remaining > wait) return true;
  if (hold.releasing) return false;
  if (hold.on_expiry == OnExpiry::halt) return true;
  const bool is_renewed = hold.deadline > hold.acquired + hold.ttl || (hold.this_boot && !hold.pid);
  return is_renewed && longest_life(hold) > wait;
}

bool is_own_halt(const LockName& lock, const LockView& view, const std::string& owner) {
  return view.is(Code::halted) && (!lock.fleet || view.error->owner == owner);
}

Millis least_after_renewal(const Settings& settings) {
  return settings.lock_ttl - std::min<Millis>(settings.lock_ttl / 10, 1s);
}

Verdict refusal(const LockName& lock, const Error& error) {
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

Objection cannot_ask(const Situation& at, const std::optional<Error>& error,
                     std::string_view question) {
  if (!error || (at.seen.ordinary_user && error->code == Code::denied)) return std::nullopt;
  const std::string cannot = format("cannot ask {}", question);
  Verdict verdict = refusal({.fleet = true}, *error);
  verdict.text = format("{}: {}", cannot, error->message);
  if (verdict.state != NodeState::deferred) return verdict;
  return Verdict{verdict.state, Cause::unavailable, verdict.code, verdict.text, cannot};
}

Objection halt_among(const Case& c, bool only_own) {
  if (c.stays_halted) {
    return Verdict{NodeState::halted, Cause::lock, Code::halted,
                   "reboots are halted, because the last hold expired before the node was healthy; "
                   "when it is safe to go on, run: nodelock-reboot resume"};
  }
  if (!c.seen.answers.locks) return std::nullopt;
  for (const auto& [lock, view] : *c.seen.answers.locks) {
    const bool own = is_own_halt(lock, view, c.owner);
    if (!view.is(Code::halted) || (only_own && !own)) continue;
    Verdict verdict = refusal(lock, *view.error);
    if (own) {
      verdict.text = format(
          "{} is halted: the hold of {} {}; when it is safe to go on, run: nodelock-reboot "
          "resume",
          lock.name, view.error->owner.value_or("a job"),
          past_tense(view.error->cause.value_or(EventKind::expired)));
    }
    return verdict;
  }
  return std::nullopt;
}

Objection refused_terms(const Case& c, const LockName& lock, const LockView& view) {
  const Settings& settings = c.settings;
  if (!has(locks_of(settings), lock)) return std::nullopt;
  if (lock.fleet && settings.lock_ttl < limits::fleet_min_ttl)
    return refused(Code::limit, "the lock-ttl is too short: the least in a fleet is 10s");

  if (view.refusal && view.refusal->max_ttl) {
    const Millis most = *view.refusal->max_ttl;
    const auto above = [&](const char* key, Millis value) {
      return refused(Code::limit,
                     format("the {} of {} is above the agent's max-ttl for {}, which is {}", key,
                            format_duration(value), lock.name, format_duration(most)));
    };
    if (settings.lock_ttl > most) return above("lock-ttl", settings.lock_ttl);
    if (settings.release_delay > most) return above("lock-release-delay", settings.release_delay);
    return above("slot-release-delay", settings.slot_release_delay);
  }
  // An agent that is full still renews the holds that it has.
  if (view.refusal && !c.seen.ordinary_user && (is_lasting(*view.refusal) || !holds(c, view)))
    return refusal(lock, *view.refusal);

  for (const HoldInfo& hold : view.status.holds) {
    if (c.holds != nullptr && hold.owner == c.owner) return cut_short(c, hold);
  }
  return cut_short(c, {.name = lock.name, .max_hold = view.max_hold});
}

Objection lock_obstacle(const Case& c) {
  if (auto halt = halt_among(c, false)) return halt;
  for (const auto& [lock, view] : *c.seen.answers.locks) {
    const bool hidden = c.seen.ordinary_user && view.is(Code::denied);
    if (view.error && !view.is(Code::not_held) && !hidden) return refusal(lock, *view.error);
    if (auto verdict = refused_terms(c, lock, view)) return verdict;
  }
  return long_hold(c);
}

Objection outlasting_jobs(const Case& c) {
  const LockView& view = c.seen.answers.locks->at({false, c.settings.lock});
  const std::vector<HoldInfo>& all = view.status.holds;
  const auto may_stay = [&](const HoldInfo& hold) { return may_outlast(hold, time_to_wait(c)); };
  if (holds(c, view) || (view.status.waiters.empty() && std::ranges::none_of(all, may_stay)))
    return std::nullopt;
  return deferred(Cause::lock, describe_holders(all, view.status.hold_count()),
                  short_holders(c.settings.lock, all));
}

}  // namespace nodelock::reboot
