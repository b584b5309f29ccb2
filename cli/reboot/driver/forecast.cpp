#include "cli/reboot/driver/forecast.h"

#include "protocol/base/duration.h"
#include "protocol/base/text.h"

namespace nodelock::reboot {
namespace {

void look(World& world, const Effect& effect, const State& state, Observations& seen) {
  world.look(effect, state, seen, never_stop);
}

/// Looks as a pass would, and returns the first plan that would change something.
Plan next_change(World& world, const Settings& settings, Memory memory, Observations& seen) {
  for (;;) {
    Plan next = plan(settings, std::move(memory), seen, world.machine().now());
    seen.completion.reset();
    if (!next.effect.only_looks()) return next;
    memory = std::move(next.memory);
    look(world, next.effect, memory.state, seen);
  }
}

/// Changes `seen` as the effect of `plan` would, if nothing fails that has not been seen to fail.
void pretend(const Plan& plan, const Settings& settings, Observations& seen) {
  const Effect& effect = plan.effect;
  seen.completion = {effect};
  if (effect.kind != Effect::Kind::release_lock && effect.kind != Effect::Kind::resume_lock) return;

  LockView& view = (*seen.answers.locks)[effect.locks.front()];
  const bool hidden = seen.ordinary_user && view.is(Code::denied);
  if (!view.is_known() && !hidden) {
    seen.completion->error = view.error;
    return;
  }
  if (effect.kind == Effect::Kind::resume_lock) {
    view.error.reset();
  } else {
    std::erase_if(view.status.holds,
                  [&](const HoldInfo& hold) { return hold.owner == plan.attempt()->holds.owner; });
  }
  if (!view.error && view.status.holds.empty()) view.error = Error{.code = Code::not_held};
  // A pass does not look again at a lock that only its attempt has named.
  if (!has(locks_of(settings), effect.locks.front()))
    seen.answers.locks->erase(effect.locks.front());
}

bool has_begun_attempt(const Plan& plan) { return plan.attempt() && plan.attempt()->pass.is_own; }

/// Follows the pass from `plan` until it ends, or until it begins a new attempt.
Plan last_plan(World& world, const Settings& settings, Plan plan, Observations seen) {
  while (plan.effect.kind != Effect::Kind::end_pass && !has_begun_attempt(plan)) {
    pretend(plan, settings, seen);
    plan = next_change(world, settings, std::move(plan.memory), seen);
  }
  return plan;
}

/// Returns whether only another try of the open attempt can show that this failure is over.
bool may_fail_again(const State& state, std::optional<Cause> cause) {
  if (!state.attempts.open) return false;
  const auto& last = state.attempts.trouble.last;
  if (state.attempts.trouble.stands && last && (!last->cause || last->cause == cause)) return true;
  const auto& repairs = state.attempts.trouble.repairs;
  return repairs && repairs->why.cause == cause;
}

/// Combines how the node stands before a pass with how that pass would end.
Verdict combined(const Plan& first, const Plan& ending) {
  const Verdict& last = *ending.verdict;
  Verdict present = *first.verdict;
  if (present.state == NodeState::failed && may_fail_again(first.memory.state, present.cause))
    return present;
  if (first.attempt() && first.attempt()->is_unplanned()) return last;
  const bool gets_past =
      first.effect.kind == Effect::Kind::resume_lock || has_begun_attempt(ending);
  if (present.state == NodeState::halted && !gets_past) return present;
  const bool at_work =
      present.state == NodeState::preparing || present.state == NodeState::recovering;
  if (!at_work || last.state == NodeState::failed || last.state == NodeState::halted) return last;
  if (present.code != last.code) present.text += format("; after that, {}", summary_of(last));
  present.code = last.code;
  return present;
}

/// Takes up the attempt of a running coordinator where that coordinator is.
void take_over(Attempt& open, const Observations& seen, const Stamp& now) {
  open.pass.is_own = open.is<Locking, Preparing, Rebooting, Acting>() &&
                     !open.awaits_reboot(seen.command_run_for, now);
  if (auto* step = std::get_if<Acting>(&open.step)) step->pass.is_stored = true;
  if (auto* step = std::get_if<Releasing>(&open.step)) step->pass.has_posted = true;
}

}  // namespace

Forecast::Forecast(World& world, State state, Running coordinator, Question question)
    : stored(std::move(state)), running(coordinator) {
  const Settings settings = world.observe(seen);
  seen.storage_fault = world.machine().storage_fault();
  if (!seen.settings_unknown) {
    // As in a pass, the answer is no longer fresh once the sentinel has been asked.
    if (settings.fleet()) look(world, {Effect::Kind::ask_fleet}, stored, seen);
    if (seen.fleet && (!settings.has_sentinel_file() || stored.attempts.open))
      seen.answers.fleet.reset();
    const Findings& found = stored.needs.findings;
    if (question == Question::progress) {
      seen.answers.blockers = found.blockers;
      seen.answers.last_if = {found.goes_last};
    }
    if (question == Question::progress && running == Running::service)
      seen.answers.sentinel = seen.sentinel_file.value_or(found.sentinel());
    if (!seen.answers.sentinel) look(world, {Effect::Kind::ask_sentinel}, stored, seen);
    if (!seen.answers.blockers) look(world, {Effect::Kind::ask_blockers}, stored, seen);
    look(world, {Effect::Kind::look_at_locks, locks_of(settings, stored.attempts.locks())}, stored,
         seen);
  }

  const bool backs_off = running == Running::service && question != Question::dry_run;
  Memory memory(stored, backs_off ? Trigger::period : Trigger::once, Purpose::report_only);
  Attempts& attempts = memory.state.attempts;
  if (running != Running::none && attempts.open)
    take_over(*attempts.open, seen, world.machine().now());
  if (question == Question::dry_run && !attempts.open) attempts.trouble.stands = false;
  plan = next_change(world, settings, std::move(memory), seen);

  // A running coordinator is shown as it is. Otherwise `status` has to say what --once would do.
  verdict = running == Running::none ? combined(plan, last_plan(world, settings, plan, seen))
                                     : *plan.verdict;
  // This comes last, because a pass too learns of the fleet's pause only after everything else.
  if (settings.fleet() && !seen.answers.fleet && plan.need && !seen.settings_unknown)
    look(world, {Effect::Kind::ask_fleet}, stored, seen);

  if (running != Running::none) running_hook = stored.running_hook;
  if (running_hook) {
    verdict.text += format("; the hook {} has run for {}", running_hook->path,
                           format_duration(running_hook->since.age(world.machine().now())));
  }
}

}  // namespace nodelock::reboot
