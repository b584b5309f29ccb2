// The frame of a pass: what was learnt, which step comes next, and how the pass ends.
#include "cli/reboot/planner/planner.h"

#include "protocol/base/duration.h"
#include "protocol/base/text.h"

namespace nodelock::reboot {
namespace {

constexpr Micros longest_back_off = 4h;

/// These failures are checked in every pass, and clear without `resume`.
bool is_found_anew(Cause cause) {
  return cause == Cause::sentinel || cause == Cause::loop || cause == Cause::config ||
         cause == Cause::storage;
}

/// What tells one failure from another: its cause, and for a hook also which hook it was.
std::string identity_of(const Verdict& failure) {
  if (failure.cause != Cause::hook) return std::string(name_of(*failure.cause));
  return failure.steady_text;
}

template <class T>
bool has(const std::vector<T>& items, const T& item) {
  return std::find(items.begin(), items.end(), item) != items.end();
}

}  // namespace

Plan plan(const Settings& settings, Memory memory, const Observations& seen, const Stamp& now) {
  return Planner(settings, std::move(memory), seen, now).make_plan();
}

Plan Planner::make_plan() && {
  record_findings();
  if (seen_.orders.resume && seen_.orders.resume != state_.last_resume) {
    state_.last_resume = seen_.orders.resume;
    state_.failing = false;
    state_.announced.clear();
    state_.back_off.reset();
    state_.repeats = 0;
    if (state_.attempt) attempt().repairs.reset();
  }
  if (seen_.completion) on_completion(*seen_.completion);

  Decision decision = decide();
  if (decision.verdict) decision.verdict = with_config_fault(*decision.verdict);
  // Every try goes through `ready`, so that state does not reset the time shown as SINCE.
  const auto standing = decision.verdict ? decision.verdict->state : NodeState::ready;
  if (standing != NodeState::ready &&
      (std::exchange(state_.standing, standing) != standing || !state_.standing_since)) {
    state_.standing_since = now_.wall;
  }
  Plan result{
      .action = std::move(decision.action), .verdict = std::move(decision.verdict), .need = need()};
  if (result.action.kind == Kind::end_pass) result.look_again = look_again();
  result.memory = {std::move(state_), std::move(pass_)};
  return result;
}

void Planner::record_findings() {
  Findings& findings = state_.findings;
  const Findings before = findings;
  if (const auto& sentinel = seen_.answers.sentinel) {
    // A boot that the coordinator did not make may have cleared the sentinel unseen.
    if (!findings.at.same_boot(now_) && !state_.attempt) findings = {};
    findings.sentinel_failure = sentinel->failure;
    if (sentinel->needed && !findings.needed_since) {
      const Micros age = std::max<Micros>(now_.wall - sentinel->since.value_or(now_.wall), 0s);
      findings.needed_since = {now_.wall - age, now_.boot - age, now_.boot_id};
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
      pass_.renewed = !done.error;
      if (done.error) call_off(refusal({}, *done.error));
      return;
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
    default:
      return;
  }
}

Planner::Decision Planner::decide() {
  if (pass_.result) return end_pass(*pass_.result);
  if (seen_.settings_unknown) return end_pass(failed(Cause::config, seen_.config_fault));
  if (state_.attempt && !attempt().at.same_boot(now_)) record_new_boot();
  if (seen_.orders.request && request() == nullptr && seen_.storage_fault.empty() &&
      !pass_.report_only) {
    return {{Kind::remove_request}};
  }
  if (!state_.attempt) return without_attempt();
  if (attempt().step < Step::rebooting && !pass_.attending) {
    call_off(deferred(Cause::unavailable, "the coordinator was interrupted"));
  }
  switch (attempt().step) {
    case Step::locking:
      return take_locks();
    case Step::preparing:
      return prepare();
    case Step::rebooting:
      return await_reboot();
    default:
      return finish_attempt();
  }
}

Planner::Decision Planner::without_attempt() {
  if (!pass_.may_begin) return end_pass({.text = "no attempt is under way"});
  if (seen_.terminating)
    return end_pass(deferred(Cause::unavailable, "the coordinator was told to stop"));
  if (request() != nullptr) state_.repeats = 0;
  const auto [missing, against] = judge();
  if (missing) return {*missing};

  if (against && against->state == NodeState::failed) return end_pass(*against);
  if (against) {
    // A halt outlasts every other objection, and it needs a person, so it is what gets shown.
    if (!seen_.answers.locks) return {look_at_locks()};
    if (const auto decision = obey_fleet_resume()) return *decision;
    const bool idle = against->state == NodeState::idle;
    if (idle) {
      state_.failing = false;
      state_.back_off.reset();
      state_.overtaken = 0;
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
  const Verdict ready{.state = NodeState::ready,
                      .text = "a reboot is needed and allowed: a pass would reboot now"};
  std::optional<Verdict> verdict = full_group(time_to_wait());
  if (const auto failure = last_failure(); failure && !verdict) {
    verdict = failure;
    verdict->text = "the last attempt failed: " + failure->text;
  }
  begin_attempt();
  // A sleep of no length, so that the attempt is stored, and `status` stops here.
  return {{Kind::sleep}, verdict.value_or(ready)};
}

Verdict Planner::with_config_fault(const Verdict& verdict) const {
  if (seen_.config_fault.empty() || verdict.cause == Cause::config) return verdict;
  Verdict both = failed(Cause::config, seen_.config_fault);
  both.text += format("; with the last good settings, {}", verdict.text);
  return both;
}

Planner::Decision Planner::end_pass(Verdict verdict) {
  verdict = with_config_fault(verdict);
  pass_.result = verdict;
  const bool fails = verdict.state == NodeState::failed;
  if (fails && !has(state_.announced, identity_of(verdict)) && !seen_.terminating) {
    if (auto hook = next_hook(Stage::failed, verdict)) {
      hook->action.failure = verdict;
      return *hook;
    }
    state_.announced.push_back(identity_of(verdict));
    ++state_.failures;
    if (is_found_anew(*verdict.cause) && !state_.failing) {
      state_.last_failure = DatedText{now_, verdict.text, verdict.cause, verdict.output};
    }
  }
  std::erase_if(state_.announced, [&](const std::string& identity) {
    if (fails && identity == identity_of(verdict)) return false;
    const auto cause = named<Cause>(identity);
    return !state_.failing || (cause && is_found_anew(*cause));
  });

  // If the hold has expired during a failure and halted the lock, the halt is reported first.
  const bool came_back = state_.attempt && attempt().booted && verdict.cause != Cause::config;
  if (const auto halt = came_back ? halt_among(true) : std::nullopt; halt && verdict.code) {
    const std::string also = format("; also, {}", verdict.text);
    verdict = {halt->state,   halt->cause, halt->code, halt->text + also, halt->steady_text + also,
               verdict.output};
  }
  state_.last_pass = DatedText{now_, summary_of(verdict)};
  return {{Kind::end_pass}, std::move(verdict)};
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

void Planner::record_failure(const Verdict& verdict) {
  const bool repeats =
      state_.failing && state_.last_failure && state_.last_failure->text == verdict.text;
  state_.last_failure = DatedText{repeats ? state_.last_failure->at : now_, verdict.text,
                                  verdict.cause, verdict.output};
  state_.failing = true;
}

std::optional<Verdict> Planner::last_failure() const {
  if (!state_.failing || !state_.last_failure) return std::nullopt;
  const DatedText& entry = *state_.last_failure;
  return failed(entry.cause.value_or(Cause::hook), entry.text, entry.output);
}

/// Returns whether this pass is too early. The wait doubles from `first`, up to `most`.
bool Planner::backs_off(const std::optional<FailureStreak>& back_off, Micros first, Micros most) {
  if (!back_off) return false;
  const Micros left = doubling_pause(first, back_off->count, most) - back_off->at.age(now_);
  if (left <= 0s) return false;
  if (pass_.backs_off) pass_.retry_at = now_.boot + left;
  return pass_.backs_off;
}

void Planner::count(std::optional<FailureStreak>& back_off, const Verdict& why) const {
  back_off = FailureStreak{back_off ? back_off->count + 1 : 1, now_, why};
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
  if (seen_.orders.pause) consider(seen_.orders.pause->left(now_));
  if (seen_.answers.fleet) consider(seen_.answers.fleet->pause_left);
  return std::min(now_.boot + wait, pass_.retry_at.value_or(BootTime::max()));
}

}  // namespace nodelock::reboot
