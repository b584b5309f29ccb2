// How an attempt ends, after a reboot or without one: the hooks, the health check, the release.
#include "cli/reboot/planner/planner.h"
#include "protocol/base/text.h"

namespace nodelock::reboot {
namespace {

constexpr Millis health_pause = 1s;
constexpr Millis health_wait_of_service = 5min;
constexpr Millis health_wait_of_once = 10s;
// A node that is finishing an attempt holds the lock, so a failed step is soon tried again.
constexpr Millis first_repair = 5s;
constexpr Micros longest_hook_repair = 15min;
constexpr Micros longest_other_repair = 1min;
/// By this much a hold in the fleet may outlast its TTL, as this node counts it.
constexpr Micros expiry_slack = 10s;

}  // namespace

bool has_had_its_reboot(const RebootRequest& request, const State& state, const Stamp& now) {
  if (request.at == state.answered_request) return true;
  const auto& attempt = state.attempt;
  if (!attempt || attempt->step != Step::rebooting || !attempt->action.empty() ||
      !attempt->at.is_across_a_reboot(now))
    return false;
  // The second test is for a request that could not learn the count of soft reboots.
  return request.at.is_across_a_reboot(now) ||
         (attempt->at.same_boot(now) && request.at.boot <= attempt->at.boot);
}

void Planner::record_new_boot() {
  Attempt& open = attempt();
  open.booted = true;
  open.returned_at = now_;
  if (open.step == Step::rebooting && open.action.empty()) {
    finish_requests(false);
    state_.last_reboot = DatedText{now_, open.reason};
    state_.repeats += open.for_sentinel && state_.findings.needed_since ? 1 : 0;
    state_.back_off.reset();
    // The reboot answers every request that was made before it.
    if (const RebootRequest* order = request();
        order != nullptr && has_had_its_reboot(*order, state_, now_) && !reports_only())
      state_.answered_request = order->at;
  } else if (open.step <= Step::rebooting) {
    open.called_off = deferred(Cause::unavailable, "the node went down before its reboot was due");
  }
  state_.failing = false;
  pass_ = {.trigger = pass_.trigger, .purpose = pass_.purpose, .looks = pass_.looks};
  enter(!open.called_off ? Step::returned : open.drained ? Step::aborting : Step::checking);
}

Planner::Decision Planner::finish_attempt() {
  const Attempt& open = attempt();
  const bool recovering = open.step > Step::aborting && open.step < Step::releasing;
  if (recovering && seen_.terminating) {
    return end_pass(
        {NodeState::recovering, std::nullopt, Code::busy, "the coordinator was told to stop"});
  }
  if (const auto cure = recovering ? reboot_if_unhealthy() : std::nullopt) return *cure;
  if (const auto decision = await_word_on_action()) return *decision;
  if (const auto& repairs = open.repairs; repairs && !pass_.trouble) {
    const Micros most =
        repairs->why.cause == Cause::hook ? longest_hook_repair : longest_other_repair;
    if (backs_off(repairs, std::min(settings_.period, first_repair), most))
      return end_in_trouble(repairs->why);
  }

  std::optional<Decision> decision;
  if (open.step == Step::aborting)
    decision = run_stage(Stage::abort, open.booted ? Step::checking : Step::releasing);
  if (!decision && open.step == Step::returned)
    decision = run_stage(Stage::post_reboot, Step::checking);
  if (!decision && open.step == Step::checking) decision = check_health();
  const bool soaks = settings_.soak > 0ms && !open.called_off && open.healthy_at;
  if (!decision && open.step == Step::healthy)
    decision = run_stage(Stage::healthy, soaks ? Step::soaking : Step::releasing);
  if (!decision && open.step == Step::soaking) decision = soak();
  return decision ? *decision : release();
}

/// Returns nullopt once every hook has succeeded. A hook that has succeeded is not run again.
std::optional<Planner::Decision> Planner::run_stage(Stage stage, Step then) {
  // Each hook of abort.d undoes something of its own, so one that fails does not stop the others.
  if (!pass_.trouble || stage == Stage::abort) {
    if (auto hook = next_hook(stage, while_finishing())) {
      if (stage == Stage::abort) hook->action.failure = attempt().called_off;
      return hook;
    }
  }
  if (pass_.trouble) return end_in_trouble(*pass_.trouble);
  if (attempt().repairs) state_.failing = false;
  attempt().drained = false;
  enter(then);
  return std::nullopt;
}

std::optional<Planner::Decision> Planner::check_health() {
  if (pass_.trouble) return end_in_trouble(*pass_.trouble);
  if (now_.boot < pass_.sleep_until) return sleep_until(pass_.sleep_until, while_finishing());
  if (!pass_.checking_since) pass_.checking_since = now_.boot;
  if (auto check = next_check()) return check;
  // A file that is still being written may be about to name more checks.
  if (seen_.config_still_at) return sleep_until(*seen_.config_still_at, while_finishing());
  if (is_unhealthy()) state_.failing = false;
  attempt().healthy_at = now_;
  pass_.checking_since.reset();
  enter(Step::healthy);
  return std::nullopt;
}

std::optional<Planner::Decision> Planner::next_check() const {
  for (const std::string& check : settings_.health_checks) {
    if (!pass_.checks_passed.contains(check))
      return Decision{{.kind = Kind::check_health, .subject = check}, while_finishing()};
  }
  return std::nullopt;
}

void Planner::on_health(const Completion& done) {
  if (!done.error) {
    pass_.checks_passed.insert(done.action.subject);
    return;
  }
  pass_.checks_passed.clear();
  if (!pass_.checking_since) pass_.checking_since = now_.boot;
  attempt().failing_check = failed(
      Cause::health, format("the health check '{}' {}", done.action.subject, done.error->message),
      done.output);

  // Once the node counts as unhealthy, the service's back-off decides when it is checked again.
  const Millis of_service =
      is_unhealthy() ? 0ms : settings_.health_wait.value_or(health_wait_of_service);
  const Millis wait =
      pass_.is_service() ? of_service : settings_.health_wait.value_or(health_wait_of_once);
  if (now_.boot >= *pass_.checking_since + wait) {
    pass_.trouble = attempt().failing_check;
    if (attempt().step == Step::soaking) enter(Step::checking);
  } else {
    pass_.sleep_until = now_.boot + health_pause;
  }
}

/// Returns whether a health check has failed for longer than the health-wait.
bool Planner::is_unhealthy() const {
  return attempt().step == Step::checking && state_.failing && state_.last_failure &&
         state_.last_failure->cause.value_or(Cause::health) == Cause::health;
}

Planner::Decision Planner::release() {
  // Only now can the sentinel say whether the reboot has cleared it.
  const bool rebooted = attempt().booted && !attempt().called_off;
  if (rebooted && state_.repeats > 0 && !seen_.answers.sentinel && !seen_.terminating)
    return {{Kind::ask_sentinel}};

  std::vector<LockName> locks{{false, attempt().lock}};
  for (const std::string& slot : attempt().slots) locks.push_back({true, slot});
  for (const LockName& lock : locks) {
    if (pass_.locks_tried.contains(lock)) continue;
    const bool row_names_slots = attempt().left_at || attempt().booted;
    if (lock.fleet && row_names_slots) {
      if (const auto notice = post_row(Notice::release, while_finishing())) return *notice;
    }
    return release_of(lock);
  }
  // Nothing has renewed the holds in this step, so after their TTL none is left to release.
  const bool lapsed =
      attempt().at.age(now_) > std::max(attempt().ttl, settings_.lock_ttl) + expiry_slack;
  return pass_.trouble && !lapsed ? end_in_trouble(*pass_.trouble) : close_attempt();
}

Planner::Decision Planner::release_of(const LockName& lock) const {
  const bool succeeded = attempt().booted && !attempt().called_off;
  const auto longest = pass_.longest_delays.find(lock);
  const Millis delay = longest != pass_.longest_delays.end()
                           ? longest->second
                           : settings_.release_delay_of(lock.fleet);
  const char* done = attempt().action.empty() ? "rebooted and healthy" : "done and healthy";
  return {{.kind = Kind::release_lock,
           .locks = {lock},
           .subject = succeeded ? done : "the reboot was called off",
           .span = succeeded ? delay : 0ms},
          while_finishing()};
}

void Planner::on_release(const Completion& done) {
  const LockName& lock = done.action.locks.front();
  pass_.held.erase(lock);
  attempt().late = attempt().late || (done.had_expired && attempt().booted);
  // A healthy node must not halt its lock because the max-ttl was lowered during its reboot.
  if (done.error && done.error->max_ttl &&
      pass_.longest_delays.emplace(lock, *done.error->max_ttl).second)
    return;
  // Format 1 at first named the slot before it was asked for, so this one may never have been.
  const bool never_asked =
      lock.fleet && !attempt().began && attempt().token == 0 && !settings_.fleet();
  if (lock.fleet && (!done.error || never_asked)) std::erase(attempt().slots, lock.name);
  if (attempt().step == Step::locking) {
    if (done.error) call_off(refusal(lock, *done.error));
    return;
  }
  pass_.locks_tried.insert(lock);
  // After a soak, the release is tried again.
  if (!done.error || never_asked || attempt().step == Step::soaking) return;
  pass_.trouble = {attempt().booted ? NodeState::recovering : NodeState::deferred,
                   attempt().booted ? std::nullopt : std::optional(Cause::unavailable),
                   done.error->code,
                   format("{} cannot be released: {}", lock.name, done.error->message),
                   format("{} cannot be released", lock.name)};
}

/// Only a request that came after the node was back counts. It needs --now, unless an action has
/// failed.
bool Planner::is_told_to_try_again(const Need& needed) const {
  constexpr Micros clock_slack = 2s;
  const bool any_will_do = attempt().action_failure.has_value();
  const RebootRequest* order = request();
  if (order != nullptr && needed.action.empty() && !order->at.is_across_a_reboot(now_) &&
      (order->now || any_will_do) &&
      (attempt().action.empty() || order->at.boot >= attempt().left_at.value_or(attempt().at).boot))
    return true;
  const auto& returned = attempt().returned_at;
  return (needed.urgent || any_will_do) &&
         needed.youngest <= (returned ? returned->age(now_) : attempt().at.age(now_)) + clock_slack;
}

/// `request --now` reboots a node that has come back unhealthy, and keeps its holds.
std::optional<Planner::Decision> Planner::reboot_if_unhealthy() {
  const auto failure = state_.failing ? last_failure() : attempt().failing_check;
  if (!failure || pass_.trigger == Trigger::closing || owns_attempt()) return std::nullopt;
  if (must_ask_for_requests() && state_.failing) return Decision{{Kind::ask_fleet}};
  const auto needed = need();
  if (!needed || !is_told_to_try_again(*needed)) return std::nullopt;
  const RebootRequest* order = request();
  const std::string requests =
      format("{} {}", order != nullptr ? order->at.boot.time_since_epoch().count() : 0,
             joined(needed->requests));
  if (requests == pass_.refused_retry) return std::nullopt;

  if (!backs_off(state_.back_off, 2 * settings_.period, longest_hook_repair)) {
    const auto [missing, against] = judge();
    if (missing) return Decision{*missing};
    if (!against) {
      if (!attempt().action_failure) add_to_history(Outcome::unhealthy, failure->text);
      return begin_attempt(outlasting_holders().value_or(Verdict{
          .state = NodeState::ready,
          .text = "the node is unhealthy, and a reboot is requested: a pass would reboot now"}));
    }
  }
  pass_.refused_retry = requests;
  return std::nullopt;
}

Verdict Planner::while_finishing() const {
  const Attempt& open = attempt();
  const bool booted = open.booted;
  if (const auto halt = booted ? halt_among(true) : std::nullopt) return *halt;
  if (open.step == Step::soaking) return while_soaking();
  const std::string deed =
      open.action.empty() ? "the node has rebooted" : format("the action {} has run", open.action);
  if (open.step == Step::releasing && seen_.answers.locks) {
    for (const auto& [lock, view] : *seen_.answers.locks) {
      if (!view.error || !outcome_unknown(view.error->code)) continue;
      return {booted ? NodeState::recovering : NodeState::deferred,
              booted ? std::nullopt : std::optional(Cause::unavailable), view.error->code,
              format("{} cannot be released: {}", lock.name, view.error->message)};
    }
  }
  const bool unhealthy = is_unhealthy();
  if (unhealthy || open.repairs) {
    Verdict verdict =
        unhealthy ? failed(Cause::health, state_.last_failure->text, state_.last_failure->output)
                  : open.repairs->why;
    if (booted) verdict.text = format("{}, but {}", deed, verdict.text);
    return verdict;
  }
  if (const auto& check = open.failing_check) {
    return {.state = NodeState::recovering,
            .text = format("{}, and {} healthy yet: {}", deed,
                           open.action.empty() ? "is not" : "the node is not", check->text),
            .output = check->output};
  }
  if (booted)
    return {.state = NodeState::recovering,
            .text = deed + "; the hooks and the health check come next"};
  if (open.step == Step::releasing) return *open.called_off;
  return {NodeState::preparing, std::nullopt, open.called_off->code,
          format("the reboot is being called off: {}", open.called_off->text),
          format("the reboot is being called off: {}", open.called_off->steady_text)};
}

/// The attempt stays open, and keeps its holds until their deadline. A later pass tries again.
Planner::Decision Planner::end_in_trouble(const Verdict& why) {
  if (attempt().booted && !seen_.terminating && why.state == NodeState::failed) {
    if (!seen_.answers.locks) return {look_at_locks()};
    if (const auto decision = obey_fleet_resume()) return *decision;
  }
  if (pass_.trouble) {
    if (why.state == NodeState::failed) record_failure(why);
    count(attempt().repairs, why);
    pass_.retry_at = now_.boot + std::min(settings_.period, first_repair);
  }
  return end_pass(why);
}

Planner::Decision Planner::close_attempt() {
  const auto called_off = attempt().called_off;
  const std::string action = attempt().action;
  if (!called_off && attempt().late) {
    add_to_history(Outcome::late, "its hold had ended before it was healthy");
  } else if (!called_off) {
    add_to_history(action.empty() ? Outcome::rebooted : Outcome::done, "");
  } else if (called_off->cause == Cause::action && attempt().returned_at) {
    // The failure is in the history already.
  } else if (called_off->cause == Cause::no_reboot) {
    add_to_history(Outcome::no_reboot, called_off->text);
  } else if (called_off->state == NodeState::failed) {
    add_to_history(Outcome::failed, called_off->text);
  } else if (attempt().token != 0 || attempt().booted) {
    add_to_history(owns_attempt() ? Outcome::aborted : Outcome::interrupted,
                   called_off->steady_text);
  }
  state_.last_owner = attempt().owner;
  state_.attempt.reset();
  pass_.trouble.reset();
  pass_.locks_tried.clear();
  pass_.checks_passed.clear();

  if (!called_off) {
    pass_.retry_at = now_.boot;
    return end_pass(
        {.text = action.empty()
                     ? "the node has rebooted and is healthy"
                     : format("the action {} has run, and the node is healthy", action)});
  }
  if (!owns_attempt()) return without_attempt();
  Verdict verdict = *called_off;
  // An order that became unreadable has only put this reboot off. The next pass fails on it.
  if (verdict.cause == Cause::storage && seen_.storage_fault.empty()) verdict.code = Code::busy;
  return end_pass(verdict);
}

}  // namespace nodelock::reboot
