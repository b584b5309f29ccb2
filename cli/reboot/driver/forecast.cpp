#include "cli/reboot/driver/forecast.h"

#include "protocol/base/duration.h"
#include "protocol/base/text.h"

namespace nodelock::reboot {
namespace {

void look(World& world, const Action& action, const State& state, Observations& seen) {
  world.look(action, state, seen, never_stop);
}

/// Looks as a pass would, and returns the first plan that would change something.
Plan next_change(World& world, const Settings& settings, Memory memory, Observations& seen) {
  for (;;) {
    Plan next = plan(settings, std::move(memory), seen, world.machine().now());
    seen.completion.reset();
    if (!next.action.only_looks()) return next;
    memory = std::move(next.memory);
    look(world, next.action, memory.state, seen);
  }
}

/// Changes `seen` as the action of `plan` would, if nothing fails that has not been seen to fail.
void pretend(const Plan& plan, const Settings& settings, Observations& seen) {
  const Action& action = plan.action;
  seen.completion = {action};
  if (action.kind != Action::Kind::release_lock && action.kind != Action::Kind::resume_lock) return;

  LockView& view = (*seen.answers.locks)[action.locks.front()];
  const bool hidden = seen.ordinary_user && view.is(Code::denied);
  if (!view.is_known() && !hidden) {
    seen.completion->error = view.error;
    return;
  }
  if (action.kind == Action::Kind::resume_lock) {
    view.error.reset();
  } else {
    std::erase_if(view.status.holds, [&](const HoldInfo& hold) {
      return hold.owner == plan.memory.state.attempt->owner;
    });
  }
  if (!view.error && view.status.holds.empty()) view.error = Error{.code = Code::not_held};
  // A pass does not look again at a lock that only its attempt has named.
  if (!has(locks_of(settings, {}), action.locks.front()))
    seen.answers.locks->erase(action.locks.front());
}

/// Follows the pass from `plan` until it ends, or until it begins a new attempt.
Plan last_plan(World& world, const Settings& settings, Plan plan, Observations seen) {
  while (plan.action.kind != Action::Kind::end_pass && plan.memory.pass.phase == Phase::outside) {
    pretend(plan, settings, seen);
    plan = next_change(world, settings, std::move(plan.memory), seen);
  }
  return plan;
}

/// Returns whether only another try of the open attempt can show that this failure is over.
bool may_fail_again(const State& state, std::optional<Cause> cause) {
  if (!state.attempt) return false;
  const auto& last = state.last_failure;
  if (state.failing && last && (!last->cause || last->cause == cause)) return true;
  return state.attempt->repairs && state.attempt->repairs->why.cause == cause;
}

/// Combines how the node stands before a pass with how that pass would end.
Verdict combined(const Plan& first, const Plan& ending) {
  const Verdict& last = *ending.verdict;
  Verdict present = *first.verdict;
  if (present.state == NodeState::failed && may_fail_again(first.memory.state, present.cause))
    return present;
  const bool gets_past =
      first.action.kind == Action::Kind::resume_lock || ending.memory.pass.phase != Phase::outside;
  if (present.state == NodeState::halted && !gets_past) return present;
  const bool at_work =
      present.state == NodeState::preparing || present.state == NodeState::recovering;
  if (!at_work || last.state == NodeState::failed || last.state == NodeState::halted) return last;
  if (present.code != last.code) present.text += format("; after that, {}", summary_of(last));
  present.code = last.code;
  return present;
}

/// Returns the phase that a running coordinator is in.
Phase phase_of(const State& state, const Observations& seen, const Stamp& now) {
  if (!state.attempt || awaits_reboot(state, seen.command_run_for, now)) return Phase::outside;
  switch (state.attempt->step) {
    case Step::locking:
      return Phase::choosing;
    case Step::preparing:
      return Phase::preparing;
    case Step::rebooting:
      return Phase::last_look;
    case Step::acting:
      return Phase::acting;
    default:
      return Phase::outside;
  }
}

}  // namespace

Forecast::Forecast(World& world, State state, Running coordinator, Question question)
    : stored(std::move(state)), running(coordinator) {
  const Settings settings = world.observe(seen);
  seen.storage_fault = world.machine().storage_fault();
  if (!seen.settings_unknown) {
    look(world, {Action::Kind::ask_sentinel}, stored, seen);
    look(world, {Action::Kind::ask_blockers}, stored, seen);
    look(world, {Action::Kind::look_at_locks, locks_of(settings, stored)}, stored, seen);
  }

  Memory memory{stored, {.purpose = Purpose::report_only}};
  if (running == Running::service && question == Question::status)
    memory.pass.trigger = Trigger::period;
  if (running != Running::none) memory.pass.phase = phase_of(stored, seen, world.machine().now());
  // A running coordinator has told the fleet what it had to.
  if (running != Running::none) memory.pass.posted = Notice::release;
  if (question == Question::dry_run && !stored.attempt) memory.state.failing = false;
  plan = next_change(world, settings, std::move(memory), seen);

  // A running coordinator is shown as it is. Otherwise `status` has to say what --once would do.
  verdict = running == Running::none ? combined(plan, last_plan(world, settings, plan, seen))
                                     : *plan.verdict;
  // This comes last, because a pass too learns of the fleet's pause only after everything else.
  if (settings.fleet() && !seen.answers.fleet && plan.need && !seen.settings_unknown)
    look(world, {Action::Kind::ask_fleet}, stored, seen);

  if (running != Running::none) running_hook = stored.running_hook;
  if (running_hook) {
    verdict.text += format("; the hook {} has run for {}", running_hook->path,
                           format_duration(running_hook->since.age(world.machine().now())));
  }
}

}  // namespace nodelock::reboot
