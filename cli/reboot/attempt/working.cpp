// The work itself: the last look, and then the reboot command or the action.
#include "cli/reboot/attempt/steps.h"

namespace nodelock::reboot {
namespace {

/// How long to wait for an order that is being written.
constexpr Millis order_pause = 50ms;

Verdict started(const std::string& text) { return {.state = NodeState::rebooting, .text = text}; }

/// Everything slow is done by now: the hooks, the renewals, the post of the row, and the sync.
Next take_last_look(const Context& c, Rebooting& step) {
  Attempt& open = c.attempt();
  const Verdict meanwhile = while_preparing(open);
  if (const auto against = reason_to_stop(c)) return call_off(c, *against);
  if (!std::exchange(step.pass.is_stored, true)) return store_first(meanwhile);
  if (c.now.boot < step.pass.sleep_until) return c.sleep_until(step.pass.sleep_until, meanwhile);
  if (c.seen.config_still_at) return c.sleep_until(*c.seen.config_still_at, meanwhile);

  const Case now = c.as_case();
  if (now.delay_left > 0s)
    return call_off(c, deferred(Cause::unavailable, "the reboot-delay has just been raised"));
  const auto [missing, against] = judge(now);
  if (missing) return Decision{*missing};
  if (against) return call_off(c, *against);
  if (open.work.is_reboot() && open.for_kernel != c.needs.findings.kernel) {
    // This is stored before the sleep, and a sleep is followed by another last look.
    open.for_kernel = c.needs.findings.kernel;
    return c.sleep_until(c.now.boot + order_pause, meanwhile);
  }
  if (open.work.is_reboot())
    return Decision{{.kind = Effect::Kind::reboot, .subject = c.settings.reboot_command},
                    meanwhile};

  open.requests = c.need()->requests;
  remember_orders(c);
  if (open.work.is_maintenance) {
    enter(c, Maintaining{});
    return std::nullopt;
  }
  enter(c, Acting{{{format("{}/actions/{}", c.settings.hooks_dir, open.work.action)}}});
  return store_first(meanwhile);
}

/// The reboot command was run in this boot, and the hold has ended. A person has to say what comes
/// next.
Next without_reboot(const Context& c) {
  if (c.must_ask_for_orders()) return Decision{{Effect::Kind::ask_fleet}};
  Trouble& trouble = c.trouble();
  const bool asked_again = std::ranges::any_of(
      c.needs.requests.open(c), [&](const Order& request) { return is_new(c, &request); });
  const bool resumed =
      c.attempts.resumed_by_fleet || is_new(c, c.seen.orders.last(OrderKind::resume));
  const bool cancelled = is_new(c, c.seen.orders.last(OrderKind::cancel));
  const std::string text = "the reboot command was run, but no reboot came and the hold has ended";
  if (!asked_again && !resumed && !cancelled) {
    const char* advice =
        "; 'nodelock-reboot request' tries again, and 'nodelock-reboot cancel' undoes the "
        "preparations";
    if (!trouble.stands) trouble.record(failed(Cause::no_reboot, text + advice), c.now);
    return end_pass(*trouble.standing());
  }
  if (asked_again && c.trigger != Trigger::closing) {
    const auto [missing, against] = judge(c.as_case());
    if (missing) return Decision{*missing};
    if (!against) {
      add_to_history(c, Outcome::no_reboot, text);
      return begin_attempt(c, {.state = NodeState::ready,
                               .text = "a new reboot is requested: a pass would reboot now"});
    }
  }
  call_off(c, failed(Cause::no_reboot, text));
  trouble.stands = false;
  if (resumed || asked_again) trouble.aborts.reset();
  trouble.pass.obeys_back_off = c.is_service();
  return std::nullopt;
}

/// The reboot command was run in this boot. Nothing is undone while the hold lasts.
Next await_reboot(const Context& c) {
  const Attempt& open = c.attempt();
  const Verdict expected =
      c.trouble().standing().value_or(started("a reboot was started earlier in this boot"));
  if (c.seen.terminating) return end_pass(expected);
  if (!c.seen.answers.locks) return Decision{look_at_locks(c.as_case())};

  const LockView& view = c.seen.answers.locks->at({false, open.holds.lock});
  Micros left = std::max(open.holds.ttl, c.settings.lock_ttl) - open.at.age(c.now);
  // During a shutdown the agent may be gone already.
  if (view.is_known())
    left = holds(c.as_case(), view) ? view.status.holds.front().remaining + 1ms : 0ms;
  if (left <= 0s) return without_reboot(c);
  c.trouble().pass.retry_at = c.now.boot + left;
  return end_pass(expected);
}

}  // namespace

Next go_on(const Context& c, Rebooting& step) {
  if (step.pass.ending) return end_pass(*step.pass.ending);
  return c.owns_attempt() ? take_last_look(c, step) : await_reboot(c);
}

void on_reboot_command(const Context& c, const Completion& done) {
  auto& step = std::get<Rebooting>(c.attempt().step);
  if (done.postponed) {
    step.pass.sleep_until = c.now.boot + order_pause;
    return;
  }
  step.in_last_look = false;
  const std::string why = done.error ? "the reboot command " + done.error->message : "";
  // A shutdown that has begun signals everything, this command too.
  const bool has_begun = !done.error || done.ended_by_shutdown || c.seen.terminating;
  if (done.error && done.error->code != Code::failed) {
    call_off(c, failed(Cause::storage, done.error->message));
  } else if (!has_begun && done.never_ran) {
    call_off(c, failed(Cause::reboot_command, why, done.output));
  } else {
    const char* note = "; a reboot may come all the same, so the hold is left to its deadline";
    step.pass.ending = has_begun ? started("the reboot has been started")
                                 : failed(Cause::reboot_command, why + note, done.output);
    if (!has_begun) c.trouble().record(*step.pass.ending, c.now);
    c.trouble().pass.retry_at = c.now.boot + c.attempt().holds.ttl;
  }
}

/// An order is stored before its command reads the state. So either the order is seen here, or its
/// command finds that the action has begun. No order stops a running action, and a service that is
/// told to stop lets it finish, since it may be upgrading packages.
Next go_on(const Context& c, Acting& step) {
  if (!std::exchange(step.pass.is_stored, true)) {
    if (const auto against = reason_to_stop(c)) return call_off(c, *against);
  } else if (!c.seen.lost_hold.empty()) {
    end_action(c, format("was stopped, because the lock was lost: {}", c.seen.lost_hold));
    return std::nullopt;
  } else if (c.seen.terminating && !c.is_service()) {
    end_action(c, "was interrupted");
    return std::nullopt;
  }
  return Decision{{.kind = Effect::Kind::run_action, .subject = step.pass.path},
                  started(format("the action {} is running", c.attempt().work.action))};
}

void end_action(const Context& c, const std::optional<std::string>& failure,
                const Transcript& output) {
  Attempt& open = c.attempt();
  // An order that came while no coordinator ran may be a person's answer already.
  if (open.pass.is_own) remember_orders(c);
  open.forget_pass();
  open.came_back = true;
  open.returned_at = c.now;
  c.needs.requests.finish(open.requests, {.failed = failure.has_value()});
  c.trouble().aborts.reset();
  if (!failure) return enter(c, Returned{});

  const std::string text = format("the action {} {}", open.work.action, *failure);
  const char* advice =
      "; it is not run again by itself: request it again, or go on by 'nodelock-reboot resume'";
  const Verdict verdict = failed(Cause::action, text + advice, output);
  enter(c, ActionFailed{verdict});
  add_to_history(c, Outcome::failed, text);
  c.trouble().record(verdict, c.now);
}

}  // namespace nodelock::reboot
