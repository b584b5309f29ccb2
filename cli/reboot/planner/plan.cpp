#include "cli/reboot/planner/plan.h"

#include "cli/reboot/attempt/unplanned.h"
#include "cli/reboot/conditions/conditions.h"
#include "cli/reboot/conditions/timing.h"
#include "cli/reboot/planner/clock.h"
#include "cli/reboot/planner/own_orders.h"
#include "cli/reboot/planner/row.h"
#include "protocol/base/check.h"
#include "protocol/base/duration.h"

namespace nodelock::reboot {
namespace {

constexpr Micros longest_back_off = 4h;

Context context_of(const Settings& settings, Memory& memory, const Observations& seen, Stamp now) {
  State& state = memory.state;
  if (clock_is_behind(state, seen.orders, now)) now.clock_behind = true;
  return {{settings, seen, now, memory.trigger, memory.purpose},
          state.attempts,
          state.needs,
          state.conditions};
}

/// Returns whether a new `resume` is about the node's present trouble.
bool take_resumes(const Context& c, State& state) {
  const Order* own = state.new_resume(c.seen.orders);
  if (own != nullptr) state.obeyed_resume = own->id;
  bool is_resumed = own != nullptr;
  for (const Order& resume : c.fleet_orders().of(OrderKind::resume)) {
    if (!resume.boots || !resume.concerns(c.addressee()) ||
        c.needs.requests.has_finished(resume.id))
      continue;
    c.needs.requests.finish({resume.id}, {.proven = true});
    c.attempts.resumed_by_fleet = true;
    is_resumed = is_resumed || resume.boots->at(c.seen.identity.handle) == c.needs.name_of_boot();
  }
  if (is_resumed) {
    c.needs.repeats = 0;
    c.needs.missed_kernel.clear();
  }
  return is_resumed;
}

void take_in_observations(const Context& c, State& state) {
  const auto& open = state.attempts.open;
  std::optional<Stamp> last_active;
  if (state.last_pass) last_active = state.last_pass->at;
  if (open) last_active = open->at;
  const bool has_run_command = open && !open->is<Locking, Preparing>() && open->work.is_reboot() &&
                               !open->called_off && !open->is_unplanned();
  if (!c.seen.settings_unknown) notice_boot(c);
  state.needs.take_in(c, last_active, has_run_command);
  record_clock(state, c.seen.orders, c.now);

  const bool is_resumed = take_resumes(c, state);
  if (const auto& done = c.seen.completion;
      done && done->effect.kind == Effect::Kind::ask_to_look) {
    on_asked_to_look(state.conditions, c.need(), *done);
  } else if (done) {
    on_completion(c, *done);
  }
  read_back(c);
  catch_up(c, is_resumed);
  if (c.needs.requests.awaits_proof()) vet_boot(c, "a boot has met a request");
  record_health(c);
}

/// A refusal leaves no attempt behind, so it gets an entry of its own in the history.
Decision fail_without_attempt(const Context& c, const Verdict& failure) {
  const bool is_refusal = failure.code != Code::config && failure.cause != Cause::sentinel &&
                          failure.cause != Cause::loop && failure.cause != Cause::kernel;
  if (is_refusal && c.need() && !c.trouble().is_announced(failure))
    add_to_history(c, Outcome::failed, failure.text);
  return end_pass(failure);
}

Decision put_off(const Context& c, State& state, const Case& now, const Verdict& against) {
  const bool follows = against.cause == Cause::after;
  if (const auto ask = follows ? ask_to_look(now) : std::nullopt) return {*ask};
  state.conditions.awaited_row = follows ? predecessors_of(now).awaited : "";
  if (against.state == NodeState::failed) return fail_without_attempt(c, against);
  // A halt outlasts every other objection, and it needs a person, so it is what gets shown.
  if (!c.seen.answers.locks) return {look_at_locks(now)};
  if (const auto decision = lift_own_halt(c, !why_down(c))) return *decision;
  const bool idle = against.state == NodeState::idle;
  if (idle) {
    c.trouble().stands = false;
    c.trouble().aborts.reset();
    state.attempts.overtakes.count = state.attempts.yields = 0;
    state.conditions.asked_for_need.reset();
  }
  return end_pass(halt_among(now, idle).value_or(against));
}

Decision without_attempt(const Context& c, State& state) {
  if (c.trigger == Trigger::closing) return end_pass({.text = "no attempt is under way"});
  if (c.seen.terminating)
    return end_pass(deferred(Cause::unavailable, "the coordinator was told to stop"));
  if (watches_health(c) && !c.seen.health) return c.sleep_until(c.now.boot + 1min, why_down(c));

  const Case now = c.as_case();
  if (now.need && now.need->is_requested() && now.need->work.is_reboot()) state.needs.repeats = 0;
  const auto [missing, against] = judge(now);
  if (missing) return {*missing};
  if (c.seen.answers.sentinel) state.needs.record_look();
  if (against) return put_off(c, state, now, *against);
  state.conditions.awaited_row.clear();

  Trouble& trouble = c.trouble();
  const Millis period = c.settings.period;
  if (trouble.backs_off(c, trouble.aborts, 2 * period,
                        std::max<Micros>(longest_back_off, period))) {
    Verdict verdict = trouble.aborts->why;
    if (verdict.state == NodeState::idle) verdict = deferred(Cause::interval, verdict.text);
    verdict.text = format("the last attempt was called off: {}; the next comes in {}", verdict.text,
                          format_duration(*trouble.pass.retry_at - c.now.boot));
    return end_pass(verdict);
  }
  if (c.seen.config_still_at) {
    return c.sleep_until(*c.seen.config_still_at,
                         deferred(Cause::unavailable, "the config file is being changed"));
  }
  auto failure = trouble.standing();
  if (failure) failure->text = "the last attempt failed: " + failure->text;
  return begin_attempt(c, failure.value_or(Verdict{
                              .state = NodeState::ready,
                              .text = "a reboot is needed and allowed: a pass would reboot now"}));
}

Decision decide(const Context& c, State& state) {
  if (c.seen.settings_unknown) return end_pass(failed(Cause::config, c.seen.config_fault));
  if (c.seen.storage_fault.empty() && !c.reports_only() && !c.owns_attempt() &&
      !spent_orders(state, c.seen.orders, c.now).empty())
    return {{Effect::Kind::remove_spent_orders}};
  // A recovery does not wait for the store.
  const bool has_holds = state.attempts.open && !c.attempt().is_unplanned();
  if (c.must_ask_for_orders() && !has_holds) return {{Effect::Kind::ask_fleet}};

  while (state.attempts.open) {
    if (const Next decision = go_on(c)) return *decision;
  }
  return without_attempt(c, state);
}

Verdict with_config_fault(const Observations& seen, const Verdict& verdict) {
  if (seen.config_fault.empty() || verdict.code == Code::config) return verdict;
  Verdict both = failed(Cause::config, seen.config_fault);
  both.text += format("; with the last good settings, {}", verdict.text);
  return both;
}

/// A failure and a halt count before being down, and so does work that is under way.
Verdict with_health(const Context& c, const Verdict& verdict) {
  auto down = why_down(c);
  const bool waits = verdict.state == NodeState::ready || verdict.state == NodeState::deferred;
  if (!down || (!waits && verdict.state != NodeState::idle && down->cause != Cause::stopped))
    return verdict;
  if (waits && down->cause != Cause::stopped) {
    down->text += format("; {}", summary_of(verdict));
    down->steady_text += format("; {}", verdict.steady_text);
    down->code = verdict.code;
    down->needs_person = verdict.needs_person;
  }
  return *down;
}

Decision finish_pass(const Context& c, Memory& memory, Verdict verdict) {
  // If the config file goes bad while failed.d runs, the hooks run again for that failure.
  if (memory.result && memory.result->code != verdict.code) c.trouble().pass.notices = {};
  memory.result = verdict;
  if (const auto hook = c.trouble().announce(c, verdict)) return *hook;

  // If the hold has expired during a failure and halted the lock, the halt is reported first.
  const bool came_back = c.attempts.open && c.attempt().came_back && verdict.code != Code::config;
  if (const auto halt = halt_among(c.as_case(), true); halt && came_back && verdict.code) {
    const std::string also = format("; also, {}", verdict.text);
    verdict = {halt->state,   halt->cause, halt->code, halt->text + also, halt->steady_text + also,
               verdict.output};
  }
  memory.state.last_pass = {c.now, summary_of(with_health(c, verdict))};
  return end_pass(verdict);
}

/// Records what `status` and the node's row show beside the verdict.
void record_standing(State& state, const Decision& decision, const Stamp& now) {
  // Every try goes through `ready`, so that state does not reset the time shown as SINCE.
  const auto standing = decision.verdict ? decision.verdict->state : NodeState::ready;
  if (standing != NodeState::ready &&
      (std::exchange(state.standing, standing) != standing || !state.standing_since))
    state.standing_since = now.wall;

  const Effect& effect = decision.effect;
  if (effect.kind != Effect::Kind::run_hook && effect.kind != Effect::Kind::run_action) {
    state.running_hook.reset();
  } else if (!state.running_hook || state.running_hook->path != effect.subject) {
    state.running_hook = {effect.subject, now};
  }
}

BootTime time_of_next_pass(const Context& c, const Verdict& result) {
  const Case now = c.as_case();
  Micros wait = time_to_next_change(now, c.settings.period);
  // No watch shows that a row has fallen silent, or that a halt has ended.
  if (result.state == NodeState::deferred && result.cause == Cause::after)
    wait = std::min<Micros>(wait, c.conditions.awaited_row.empty() ? 30s : 1min);
  if (result.state == NodeState::halted && !c.attempts.stays_halted)
    wait = std::min<Micros>(wait, 10s);
  // A node that only waits for a slot goes on waiting, or it would miss its turn.
  if (result.cause == Cause::slot && result.code == Code::busy && c.settings.lock_wait >= 1min)
    wait = std::min<Micros>(wait, result.needs_person ? rollout::least_row_period : 1s);
  return std::min(c.now.boot + wait, c.trouble().pass.retry_at.value_or(BootTime::max()));
}

void check_reboot(const Context& c) {
  invariant(c.owns_attempt() && c.seen.storage_fault.empty(), "a reboot is stored first");
  const Holds& holds = c.attempt().holds;
  invariant(c.reports_only() || holds.pass.granted.contains({false, holds.lock}),
            "a reboot has the lock");
}

}  // namespace

Memory::Memory(State stored, Trigger why, Purpose what_for)
    : state(std::move(stored)), trigger(why), purpose(what_for) {
  state.needs.pass = {};
  state.conditions.pass = {};
  state.attempts.pass = {};
  state.attempts.trouble.pass = {};
  if (state.attempts.open) state.attempts.open->forget_pass();
}

/// No sync may come between the last look and the reboot command.
bool Plan::stores_first() const {
  const auto* step = attempt() ? std::get_if<Rebooting>(&attempt()->step) : nullptr;
  const bool in_last_look = step != nullptr && step->in_last_look && step->pass.is_stored;
  return !in_last_look || !(effect.only_looks() || effect.kind == Effect::Kind::reboot);
}

Plan plan(const Settings& settings, Memory memory, const Observations& seen, const Stamp& now) {
  const Context c = context_of(settings, memory, seen, now);
  State& state = memory.state;
  take_in_observations(c, state);
  Decision decision = memory.result ? end_pass(*memory.result) : decide(c, state);
  if (decision.verdict) decision.verdict = with_config_fault(seen, *decision.verdict);
  if (decision.effect.kind == Effect::Kind::end_pass)
    decision = finish_pass(c, memory, *decision.verdict);
  const std::optional<Verdict> of_the_work = decision.verdict;
  if (decision.verdict) decision.verdict = with_health(c, *decision.verdict);
  record_standing(state, decision, c.now);
  if (!state.attempts.is_out_of_service() && !why_down(c)) state.needs.requests.prove();
  if (decision.effect.kind == Effect::Kind::reboot) check_reboot(c);

  const bool ends = decision.effect.kind == Effect::Kind::end_pass;
  const BootTime look_again = ends ? time_of_next_pass(c, *memory.result) : BootTime{};
  auto need = c.need();
  const bool watches = watches_health(c) && (c.is_service() || !ends);
  rollout::Report report = report_of(c, state, decision, of_the_work);
  return {std::move(memory), decision.effect,   decision.verdict, std::move(need),
          look_again,        std::move(report), watches};
}

rollout::Row row_for(const Settings& settings, Plan plan, const Verdict& verdict,
                     const Observations& seen, const Stamp& now) {
  return row_of(context_of(settings, plan.memory, seen, now), plan.memory.state, verdict, verdict);
}

std::vector<Verdict> objections(const Settings& settings, const State& state,
                                const Observations& seen, const Stamp& now) {
  Memory memory(state, Trigger::once, Purpose::report_only);
  const Context c = context_of(settings, memory, seen, now);
  take_in_observations(c, memory.state);
  return objections_of_time(c.as_case());
}

Objection refusal_of(const Settings& settings, const LockName& lock, const Observations& seen,
                     const Stamp& now) {
  const State none;
  return refused_terms({{settings, seen, now}, none.needs, none.conditions}, lock,
                       seen.answers.locks->at(lock));
}

}  // namespace nodelock::reboot
