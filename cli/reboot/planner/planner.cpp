// The frame of a pass: what was learnt, which step comes next, and how the pass ends.
#include "cli/reboot/planner/planner.h"

#include "cli/reboot/planner/clock.h"
#include "protocol/base/check.h"
#include "protocol/base/duration.h"
#include "protocol/base/text.h"

namespace nodelock::reboot {
namespace {

constexpr Micros longest_back_off = 4h;

}  // namespace

Plan plan(const Settings& settings, Memory memory, const Observations& seen, const Stamp& now) {
  return Planner(settings, std::move(memory), seen, now).make_plan();
}

std::vector<Verdict> objections(const Settings& settings, const State& state,
                                const Observations& seen, const Stamp& now) {
  return Planner(settings, {state}, seen, now).all_objections();
}

std::optional<Verdict> refusal_of(const Settings& settings, const LockName& lock,
                                  const Observations& seen, const Stamp& now) {
  return Planner(settings, {}, seen, now).refused_terms(lock, seen.answers.locks->at(lock));
}

Planner::Planner(const Settings& settings, Memory memory, const Observations& seen,
                 const Stamp& now)
    : settings_(settings),
      seen_(seen),
      now_(now),
      state_(std::move(memory.state)),
      pass_(std::move(memory.pass)) {
  if (clock_is_behind(state_, seen_.orders, now_)) now_.clock_behind = true;
}

Plan Planner::make_plan() && {
  take_in_observations();
  if (seen_.completion) on_completion(*seen_.completion);
  Decision decision = decide();
  if (decision.verdict) decision.verdict = with_config_fault(*decision.verdict);
  record_standing(decision);
  record_requests();
  check_invariants(decision.action);

  Plan result{.action = decision.action,
              .verdict = decision.verdict,
              .need = need(),
              .report = report_of(decision)};
  if (result.action.kind == Kind::end_pass) result.look_again = look_again();
  result.memory = {std::move(state_), std::move(pass_)};
  return result;
}

std::vector<Verdict> Planner::all_objections() && {
  take_in_observations();
  const auto needed = need();
  return needed ? objections_of_time(*needed) : std::vector<Verdict>();
}

void Planner::take_in_observations() {
  if (!pass_.looks) pass_.looks = seen_.fleet ? seen_.fleet->looks_of(addressee()) : state_.looked;
  record_boot();
  record_findings();
  record_clock(state_, seen_.orders, now_);
  if (state_.attempt && attempt().step == Step::acting && !owns_attempt())
    end_action(interrupted_action());
  record_requests();
  if (seen_.orders.resume && seen_.orders.resume != state_.last_resume) {
    state_.last_resume = seen_.orders.resume;
    state_.failing = false;
    state_.announced.clear();
    state_.back_off.reset();
    state_.repeats = 0;
    if (state_.attempt) attempt().repairs.reset();
    if (state_.attempt && attempt().action_failure) accept_failed_action();
  }
}

/// Records what `status` and the node's row show beside the verdict.
void Planner::record_standing(const Decision& decision) {
  // Every try goes through `ready`, so that state does not reset the time shown as SINCE.
  const auto standing = decision.verdict ? decision.verdict->state : NodeState::ready;
  if (standing != NodeState::ready &&
      (std::exchange(state_.standing, standing) != standing || !state_.standing_since)) {
    state_.standing_since = now_.wall;
  }

  auto& hook = state_.running_hook;
  if (decision.action.kind != Kind::run_hook && decision.action.kind != Kind::run_action) {
    hook.reset();
  } else if (!hook || hook->path != decision.action.subject) {
    hook = {decision.action.subject, now_};
  }
}

void Planner::check_invariants(const Action& action) const {
  const Phase phase = pass_.phase;
  const auto in_step = [&](Step step) { return state_.attempt && attempt().step == step; };
  if (phase == Phase::choosing || phase == Phase::asking || phase == Phase::giving_back)
    invariant(in_step(Step::locking), "locks are taken only in the step for that");
  if (phase == Phase::preparing) invariant(in_step(Step::preparing), "a drain is stored as one");
  if (phase == Phase::storing_intent || phase == Phase::last_look)
    invariant(in_step(Step::rebooting) && attempt().in_last_look,
              "the intent precedes the last look");

  if (phase == Phase::storing_action || phase == Phase::acting)
    invariant(in_step(Step::acting), "an action is stored as one");

  if (action.kind == Kind::take_lock)
    invariant(phase == Phase::asking, "a lock is looked at first");
  if (action.kind == Kind::run_hook && action.stage == Stage::pre_reboot)
    invariant(phase == Phase::preparing, "only the pass that took the locks drains the node");
  if (action.kind == Kind::release_lock) {
    invariant(phase == Phase::giving_back || in_step(Step::releasing) ||
                  (in_step(Step::soaking) && !action.locks.front().fleet),
              "no release precedes the hooks and checks");
  }
  if (action.kind == Kind::run_action)
    invariant(phase == Phase::acting, "only the pass that began an action runs it");
  if (action.kind == Kind::reboot) {
    invariant(phase == Phase::last_look && seen_.storage_fault.empty(), "a reboot is stored first");
    invariant(reports_only() || pass_.held.contains({false, attempt().lock}),
              "a reboot has the lock");
  }
}

Planner::Decision Planner::sleep_until(BootTime until,
                                       const std::optional<Verdict>& meanwhile) const {
  const Millis span = std::max(std::chrono::ceil<Millis>(until - now_.boot), 1ms);
  return {{.kind = Kind::sleep, .span = span}, meanwhile};
}

void Planner::record_findings() {
  Findings& findings = state_.findings;
  const Findings before = findings;
  if (const auto& sentinel = seen_.answers.sentinel) {
    // A boot that the coordinator did not make may have cleared the sentinel unseen.
    const bool made_the_boot = state_.attempt && attempt().step >= Step::rebooting &&
                               attempt().action.empty() && !attempt().called_off;
    if (!findings.at.same_boot(now_) && !made_the_boot) findings = {};
    findings.sentinel_failure = sentinel->failure;
    findings.reason = sentinel->reason.empty() ? std::nullopt : std::optional(sentinel->reason);
    if (sentinel->needed && !findings.needed_since) {
      const Micros age = std::max<Micros>(now_.wall - sentinel->since.value_or(now_.wall), 0s);
      findings.needed_since =
          Stamp{now_.wall - age, now_.boot - age, now_.boot_id, {}, now_.clock_behind};
    } else if (!sentinel->needed && sentinel->failure.empty()) {
      findings.needed_since.reset();
      state_.repeats = 0;
    }
    if (findings != before || !findings.at.same_boot(now_)) findings.at = now_;
  }
  if (const auto& blockers = seen_.answers.blockers) {
    findings.blocked = blockers->objection;
    findings.blocker_output = blockers->output;
    findings.inhibited = blockers->inhibitor;
  }
}

void Planner::on_completion(const Completion& done) {
  switch (done.action.kind) {
    case Kind::take_lock:
      return on_grant(done);
    case Kind::renew_locks:
      return on_renewal(done);
    case Kind::release_lock:
      return on_release(done);
    case Kind::resume_lock:
      pass_.locks_tried.insert(done.action.locks.front());
      return;
    case Kind::run_hook:
      return on_hook(done);
    case Kind::check_health:
      return on_health(done);
    case Kind::reboot:
      return on_reboot_command(done);
    case Kind::run_action:
      if (!done.error) return end_action(std::nullopt);
      return end_action(failed(Cause::action,
                               format("the action {} {}", attempt().action, done.error->message),
                               done.output));
    case Kind::post_row:
      return on_row_posted(done);
    case Kind::ask_to_look:
      return on_asked_to_look(done);
    case Kind::extend_slots:
      pass_.extend_at = now_.boot + (done.error ? 1s : settings_.lock_ttl / 3);
      return;
    default:
      return;
  }
}

Planner::Decision Planner::decide() {
  if (pass_.result) return end_pass(*pass_.result);
  if (seen_.settings_unknown) return end_pass(failed(Cause::config, seen_.config_fault));
  if (state_.attempt && attempt().at.is_across_a_reboot(now_)) record_new_boot();

  const Orders& orders = seen_.orders;
  const bool has_spent_order =
      (orders.request && request() == nullptr) ||
      (orders.action && finished_request(state_, orders.action->id) != nullptr) ||
      (orders.pause && is_spent(*orders.pause, now_));
  if (has_spent_order && seen_.storage_fault.empty() && !reports_only() && !owns_attempt())
    return {{Kind::remove_spent_orders}};

  if (reports_only() && must_ask_for_requests()) return {{Kind::ask_fleet}};

  switch (pass_.phase) {
    case Phase::choosing:
    case Phase::asking:
    case Phase::giving_back:
      return take_locks();
    case Phase::preparing:
      return prepare();
    case Phase::storing_intent:
    case Phase::last_look:
      return take_last_look();
    case Phase::storing_action:
    case Phase::acting:
      return run_action();
    case Phase::finishing:
      return finish_attempt();
    case Phase::outside:
      break;
  }
  if (!state_.attempt) return without_attempt();
  if (awaits_reboot(state_, seen_.command_run_for, now_)) return await_reboot();
  if (attempt().step > Step::rebooting) return finish_attempt();
  return abort_for(deferred(Cause::unavailable, "the coordinator was interrupted"));
}

Planner::Decision Planner::without_attempt() {
  if (pass_.trigger == Trigger::closing) return end_pass({.text = "no attempt is under way"});
  if (seen_.terminating)
    return end_pass(deferred(Cause::unavailable, "the coordinator was told to stop"));
  if (const auto needed = need(); needed && needed->requested && needed->action.empty())
    state_.repeats = 0;
  const auto [missing, against] = judge();
  if (missing) return {*missing};
  if (seen_.answers.sentinel) state_.looked = *pass_.looks;
  if (against && against->cause == Cause::after) {
    if (const auto decision = ask_to_look()) return *decision;
  }

  if (against && against->state == NodeState::failed) return fail_without_attempt(*against);
  if (against) {
    // A halt outlasts every other objection, and it needs a person, so it is what gets shown.
    if (!seen_.answers.locks) return {look_at_locks()};
    if (const auto decision = obey_fleet_resume()) return *decision;
    const bool idle = against->state == NodeState::idle;
    if (idle) {
      state_.failing = false;
      state_.back_off.reset();
      state_.overtaken = 0;
      state_.asked_for_need.reset();
    }
    return end_pass(halt_among(idle).value_or(*against));
  }

  if (backs_off(state_.back_off, 2 * settings_.period,
                std::max<Micros>(longest_back_off, settings_.period))) {
    Verdict verdict = state_.back_off->why;
    if (verdict.state == NodeState::idle) verdict = deferred(Cause::interval, verdict.text);
    verdict.text = format("the last attempt was called off: {}; the next comes in {}", verdict.text,
                          format_duration(*pass_.retry_at - now_.boot));
    return end_pass(verdict);
  }
  if (seen_.config_still_at) {
    return sleep_until(*seen_.config_still_at,
                       deferred(Cause::unavailable, "the config file is being changed"));
  }
  if (const auto holders = outlasting_holders()) return begin_attempt(*holders);
  if (auto failure = last_failure()) {
    failure->text = "the last attempt failed: " + failure->text;
    return begin_attempt(*failure);
  }
  return begin_attempt({.state = NodeState::ready,
                        .text = "a reboot is needed and allowed: a pass would reboot now"});
}

/// Returns the next hook of `stage`, or nullopt once each has succeeded or been tried in this pass.
std::optional<Planner::Decision> Planner::next_hook(Stage stage, const Verdict& meanwhile) {
  const auto listed = seen_.hooks.find(stage);
  if (listed == seen_.hooks.end()) return Decision{{.kind = Kind::list_hooks, .stage = stage}};
  if (!listed->second.failure.empty() && stage != Stage::failed) {
    pass_.trouble = failed(Cause::hook, listed->second.failure);
  }
  for (const std::string& path : listed->second.paths) {
    if (pass_.hooks_tried.contains(path) || (state_.attempt && has(attempt().hooks_done, path)))
      continue;
    return Decision{{.kind = Kind::run_hook, .stage = stage, .subject = path}, meanwhile};
  }
  return std::nullopt;
}

void Planner::on_hook(const Completion& done) {
  const std::string& path = done.action.subject;
  if (done.action.stage == Stage::failed || done.error) {
    pass_.hooks_tried.insert(path);
  } else {
    attempt().hooks_done.push_back(path);
  }
  if (done.action.stage == Stage::failed || !done.error || pass_.trouble) return;
  pass_.trouble =
      failed(Cause::hook, format("the hook {} {}", path, done.error->message), done.output);
}

BootTime Planner::look_again() const {
  Micros wait = settings_.period;
  const auto consider = [&](Micros left) { wait = left > 0s ? std::min(wait, left) : wait; };
  const auto needed = need();
  for (const auto at :
       {settings_.calendar.next_opening(now_.wall), settings_.calendar.frozen_until(now_.wall),
        needed ? jittered_start(*needed) : std::nullopt}) {
    if (at) consider(*at - now_.wall);
  }
  consider(interval_left());
  if (settings_.max_uptime) consider(*settings_.max_uptime - state_.boot->age(now_));
  if (seen_.orders.pause) consider(seen_.orders.pause->left(now_));
  if (const auto& result = pass_.result; result && result->state == NodeState::deferred) {
    if (result->cause == Cause::after) {
      const std::int64_t pending = seen_.answers.rows ? predecessors().pending : 0;
      consider(rollout::least_row_period * (result->needs_person ? 3 : 1 + pending / 4));
    }
    // A node that only waits for a slot goes on waiting, or it would miss its turn.
    if (result->cause == Cause::slot && result->code == Code::busy && settings_.lock_wait >= 1min)
      consider(rollout::least_row_period / 2);
  }
  return std::min(now_.boot + wait, pass_.retry_at.value_or(BootTime::max()));
}

}  // namespace nodelock::reboot
