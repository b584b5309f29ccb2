// How a node returns to service, after its work or without it: the hooks, the health checks, and
// the soak.
#include "cli/reboot/attempt/steps.h"
#include "cli/reboot/inputs/shell_line.h"
#include "protocol/base/duration.h"
#include "protocol/base/failure.h"

namespace nodelock::reboot {
namespace {

constexpr Millis health_pause = 1s;
constexpr Millis health_wait_of_service = 5min;
constexpr Millis health_wait_of_once = 10s;
// A node that is finishing an attempt holds the lock, so a failed step is soon tried again.
constexpr Millis first_repair = 5s;
constexpr Micros longest_hook_repair = 15min;
constexpr Micros longest_other_repair = 1min;

/// Returns whether a health check has failed for longer than the health-wait.
bool is_unhealthy(const Context& c) {
  const Trouble& trouble = c.trouble();
  return c.attempt().is<Checking>() && trouble.stands && trouble.last &&
         trouble.last->cause.value_or(Cause::health) == Cause::health;
}

std::optional<Verdict> failing_check_of(const Attempt& attempt) {
  const auto* checks = part_of<const WithChecks>(attempt.step);
  return checks != nullptr ? checks->failing_check : std::nullopt;
}

/// Runs the hooks of `stage`, and enters `then` once they have all succeeded.
Next run_stage(const Context& c, const HookRun& hooks, Stage stage, Step then) {
  Trouble& trouble = c.trouble();
  // Each hook of abort.d undoes something of its own, so one that fails does not stop the others.
  if (!trouble.pass.fresh || stage == Stage::abort) {
    if (auto hook = next_hook(c, hooks, stage, while_finishing(c))) {
      if (stage == Stage::abort) hook->effect.failure = c.attempt().called_off;
      return hook;
    }
  }
  if (trouble.pass.fresh) return end_in_trouble(c, *trouble.pass.fresh);
  if (trouble.repairs) trouble.stands = false;
  c.attempt().drained = false;
  enter(c, std::move(then));
  return std::nullopt;
}

/// Returns nullopt once every check has passed.
Next next_check(const Context& c) {
  const auto& round = c.attempt().pass;
  if (c.now.boot < round.next_check_at)
    return c.sleep_until(round.next_check_at, while_finishing(c));
  const auto& given = c.settings.health_checks;
  for (const std::string& check : given.empty() ? std::vector<std::string>(1) : given) {
    if (!round.checks_passed.contains(check))
      return Decision{{.kind = Effect::Kind::check_health, .subject = check}, while_finishing(c)};
  }
  return std::nullopt;
}

/// `request --now` reboots a node that has come back unhealthy, and keeps its holds. After a failed
/// action, any request will do. Only a request that is new since the work counts.
Next try_again(const Context& c) {
  Attempt& open = c.attempt();
  Trouble& trouble = c.trouble();
  const auto failure = trouble.stands ? trouble.standing() : failing_check_of(open);
  if (!failure || c.trigger == Trigger::closing || open.pass.is_own) return std::nullopt;
  if (c.must_ask_for_orders() && trouble.stands) return Decision{{Effect::Kind::ask_fleet}};
  const auto need = c.need();
  const auto is_known = [&](const std::string& id) { return has(c.attempts.known_orders, id); };
  if (!need || !(need->urgent || open.is<ActionFailed>()) ||
      std::ranges::all_of(need->requests, is_known) || need->requests == open.pass.refused_retry)
    return std::nullopt;

  if (!trouble.backs_off(c, trouble.aborts, 2 * c.settings.period, longest_hook_repair)) {
    const auto [missing, against] = judge(c.as_case());
    if (missing) return Decision{*missing};
    if (!against) {
      if (!open.is<ActionFailed>()) add_to_history(c, Outcome::unhealthy, failure->text);
      return begin_attempt(
          c, {.state = NodeState::ready,
              .text = "the node is unhealthy, and a reboot is requested: a pass would reboot now"});
    }
  }
  open.pass.refused_retry = need->requests;
  return std::nullopt;
}

Verdict while_soaking(const Context& c) {
  Verdict verdict{NodeState::recovering, Cause::soak};
  if (const auto check = failing_check_of(c.attempt())) {
    verdict.text = verdict.steady_text = format("the node is in its soak, and {}", check->text);
    verdict.output = check->output;
    return verdict;
  }
  const Micros left = std::max<Micros>(c.settings.soak - c.attempt().healthy_at->age(c.now), 0s);
  verdict.text = format("the node is healthy, and is watched for another {} before others go on",
                        format_duration(left));
  verdict.steady_text = "the node is healthy, and is watched before others go on";
  return verdict;
}

}  // namespace

Next before_returning(const Context& c) {
  if (!c.attempt().is<Aborting, Releasing>()) {
    if (c.seen.terminating)
      return end_pass(
          {NodeState::recovering, std::nullopt, Code::busy, "the coordinator was told to stop"});
    if (auto cure = try_again(c)) return cure;
  }
  Trouble& trouble = c.trouble();
  if (!trouble.repairs || trouble.pass.fresh || c.attempt().is<ActionFailed>()) return std::nullopt;
  const Verdict why = trouble.repairs->why;
  const Micros most = why.cause == Cause::hook ? longest_hook_repair : longest_other_repair;
  if (!trouble.backs_off(c, trouble.repairs, std::min(c.settings.period, first_repair), most))
    return std::nullopt;
  return end_in_trouble(c, why);
}

Next go_on(const Context& c, ActionFailed& step) {
  if (c.must_ask_for_orders()) return Decision{{Effect::Kind::ask_fleet}};
  c.trouble().record(step.failure, c.now);
  return end_in_trouble(c, step.failure);
}

void accept_failed_action(const Context& c) {
  c.attempt().called_off = std::get<ActionFailed>(c.attempt().step).failure;
  c.trouble().stands = false;
  enter(c, Returned{});
}

Next go_on(const Context& c, Aborting& step) {
  return run_stage(c, step, Stage::abort, c.attempt().came_back ? Step(Checking{}) : Releasing{});
}

Next go_on(const Context& c, Returned& step) {
  return run_stage(c, step, Stage::post_reboot, Checking{});
}

Next go_on(const Context& c, Checking&) {
  Attempt& open = c.attempt();
  if (const auto& fresh = c.trouble().pass.fresh) return end_in_trouble(c, *fresh);
  if (!open.pass.checking_since) open.pass.checking_since = c.now.boot;
  if (auto check = next_check(c)) return check;
  // A file that is still being written may be about to name more checks.
  if (c.seen.config_still_at) return c.sleep_until(*c.seen.config_still_at, while_finishing(c));
  if (is_unhealthy(c)) c.trouble().stands = false;
  open.healthy_at = c.now;
  open.pass.checking_since.reset();
  c.attempts.health.failure.reset();
  enter(c, Healthy{});
  return std::nullopt;
}

void on_health(const Context& c, const Completion& done) {
  Attempt& open = c.attempt();
  auto& round = open.pass;
  if (!done.error) {
    round.checks_passed.insert(done.effect.subject);
    c.attempts.not_checked = done.not_checked;
    return;
  }
  round.checks_passed.clear();
  if (!round.checking_since) round.checking_since = c.now.boot;
  const std::string& check = done.effect.subject;
  const std::string lead = check.empty() ? "" : format("the health check '{}' ", program_of(check));
  const Verdict failure = failed(Cause::health, lead + done.error->message, done.output);
  part_of<WithChecks>(open.step)->failing_check = failure;

  // Once the node counts as unhealthy, the service's back-off decides when it is checked again.
  const auto& given = c.settings.health_wait;
  const Millis of_service = is_unhealthy(c) ? 0ms : given.value_or(health_wait_of_service);
  const Millis wait = c.is_service() ? of_service : given.value_or(health_wait_of_once);
  if (c.now.boot < *round.checking_since + wait) {
    round.next_check_at = c.now.boot + health_pause;
    return;
  }
  c.trouble().pass.fresh = failure;
  if (open.is<Soaking>()) enter(c, Checking{});
}

Next go_on(const Context& c, Healthy& step) {
  const Attempt& open = c.attempt();
  const bool is_unchanged =
      open.work.is_maintenance && open.began && !open.began->is_across_a_reboot(c.now);
  const Step then =
      c.settings.soak > 0ms && open.healthy_at && !is_unchanged ? Step(Soaking{}) : Releasing{};
  if (!open.is_unplanned()) return run_stage(c, step, Stage::healthy, then);
  enter(c, then);
  return std::nullopt;
}

Next go_on(const Context& c, Soaking& step) {
  Attempt& open = c.attempt();
  const Settings& settings = c.settings;
  if (!step.pass.has_released_lock && !open.is_unplanned())
    return release_of(c, {false, open.holds.lock});
  if (c.reports_only()) return end_pass(while_soaking(c));
  if (auto resume = open.late ? lift_own_halt(c, true) : std::nullopt) return resume;
  if (auto check = next_check(c)) return check;
  step.failing_check.reset();
  open.pass.checking_since.reset();

  const Micros left = settings.soak - open.healthy_at->age(c.now);
  if (left <= 0s && !c.seen.config_still_at) {
    enter(c, Releasing{});
    return std::nullopt;
  }
  // Only a node that passes its checks renews its slots, so one that fails has one lock-ttl left.
  if (!open.holds.slots.empty() && c.now.boot >= step.pass.extend_at) {
    Effect extension{.kind = Effect::Kind::extend_holds, .span = settings.lock_ttl};
    for (const std::string& slot : open.holds.slots) extension.locks.push_back({true, slot});
    return Decision{extension, while_soaking(c)};
  }
  const Micros pause = std::clamp<Micros>(std::min(settings.soak, settings.lock_ttl) / 5, 1s, 10s);
  open.pass.checks_passed.clear();
  open.pass.next_check_at = c.now.boot + (left > 0s ? std::min(pause, left) : pause);
  return c.sleep_until(open.pass.next_check_at, while_soaking(c));
}

Verdict while_finishing(const Context& c) {
  const Attempt& open = c.attempt();
  const Trouble& trouble = c.trouble();
  if (const auto halt = open.came_back ? halt_among(c.as_case(), true) : std::nullopt) return *halt;
  if (open.is<Soaking>()) return while_soaking(c);
  if (open.is<Releasing>() && c.seen.answers.locks) {
    for (const auto& [lock, view] : *c.seen.answers.locks) {
      if (view.error && outcome_unknown(view.error->code))
        return cannot_release(open, lock, *view.error);
    }
  }
  const std::string deed = open.deed();
  if (is_unhealthy(c) || trouble.repairs) {
    Verdict verdict = is_unhealthy(c)
                          ? failed(Cause::health, trouble.last->text, trouble.last->output)
                          : trouble.repairs->why;
    if (open.came_back) verdict.text = format("{}, but {}", deed, verdict.text);
    return verdict;
  }
  if (const auto check = failing_check_of(open)) {
    return {.state = NodeState::recovering,
            .text = format("{}, and {} healthy yet: {}", deed,
                           open.work.is_reboot() ? "is not" : "the node is not", check->text),
            .output = check->output};
  }
  if (open.came_back)
    return {.state = NodeState::recovering,
            .text = deed + "; the hooks and the health check come next"};
  if (open.is<Releasing>()) return *open.called_off;
  return {NodeState::preparing, std::nullopt, open.called_off->code,
          format("the reboot is being called off: {}", open.called_off->text),
          format("the reboot is being called off: {}", open.called_off->steady_text)};
}

Decision end_in_trouble(const Context& c, const Verdict& why) {
  Trouble& trouble = c.trouble();
  if (c.attempt().came_back && !c.seen.terminating && why.state == NodeState::failed) {
    if (c.must_ask_for_orders()) return {{Effect::Kind::ask_fleet}};
    if (!c.seen.answers.locks) return {look_at_locks(c.as_case())};
    if (const auto decision = lift_own_halt(c, false)) return *decision;
  }
  if (trouble.pass.fresh) {
    if (why.state == NodeState::failed) trouble.record(why, c.now);
    add_to(trouble.repairs, why, c.now);
    trouble.pass.retry_at = c.now.boot + std::min(c.settings.period, first_repair);
  }
  return end_pass(why);
}

}  // namespace nodelock::reboot
