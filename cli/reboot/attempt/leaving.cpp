// How a node leaves service: the locks, the hooks, and the renewal of its holds.
#include "cli/reboot/attempt/steps.h"
#include "cli/reboot/conditions/timing.h"
#include "protocol/base/duration.h"

namespace nodelock::reboot {
namespace {

/// A job that has queued behind the reboot would be killed by it, and never run.
bool must_yield(const Context& c, const Case& now) {
  constexpr std::int64_t most_yields = 3;
  const LockStatus& lock = c.seen.answers.locks->at({false, c.settings.lock}).status;
  return lock.waiter_count() > 0 && c.attempts.yields < most_yields && !now.is_down &&
         c.attempt().work.action.empty();
}

Next with_every_lock(const Context& c, const Case& now, Locking& step) {
  Attempt& open = c.attempt();
  if (!now.is_down) {
    if (!c.seen.answers.services) return Decision{{Effect::Kind::list_services}};
    open.services = *c.seen.answers.services;
  }
  const auto [missing, against] = judge(now);
  if (missing) return Decision{*missing};
  if (against && against->cause == Cause::slot && against->code == Code::busy &&
      !step.pass.is_leaving && !now.is_down && time_to_wait(now) > 0ms) {
    step.pass.seeking.give_back(*against);
    return std::nullopt;
  }
  if (against) return call_off(c, *against);
  if (c.seen.config_still_at) {
    return c.sleep_until(*c.seen.config_still_at,
                         deferred(Cause::unavailable, "the config file is being changed"));
  }
  if (!step.pass.is_leaving && must_yield(c, now)) {
    ++c.attempts.yields;
    step.pass.seeking.give_back(deferred(Cause::lock, "the jobs that have queued go first"));
    return std::nullopt;
  }
  if (!std::exchange(step.pass.is_leaving, true)) open.left_at = c.now;
  if (c.settings.fleet() && !step.pass.has_posted)
    return Decision{{Effect::Kind::post_row}, while_preparing(open)};
  c.attempts.overtakes.count = 0;
  open.drained = true;
  enter(c, Preparing{});
  return std::nullopt;
}

}  // namespace

Verdict while_preparing(const Attempt& attempt) {
  std::string work = attempt.work.is_maintenance ? "maintenance" : "its reboot";
  if (!attempt.work.action.empty()) work = "the action " + attempt.work.action;
  return {.state = NodeState::preparing,
          .text = format("the locks are held, and the node is being prepared for {}", work)};
}

Objection reason_to_stop(const Context& c) {
  if (c.seen.terminating) return deferred(Cause::unavailable, "the coordinator was told to stop");
  if (!c.seen.lost_hold.empty())
    return deferred(Cause::lock, format("the lock was lost: {}", c.seen.lost_hold));
  if (auto against = quick_objection(c.as_case())) return against;
  const Holds& holds = c.attempt().holds;
  const auto is_granted = [&](const LockName& lock) { return holds.pass.granted.contains(lock); };
  const bool has_all = c.attempt().is<Locking>() || c.reports_only() ||
                       std::ranges::all_of(locks_of(c.settings), is_granted);
  if (has_all && holds.lock == c.settings.lock) return std::nullopt;
  return deferred(Cause::lock, "the settings now name other locks");
}

Next go_on(const Context& c, Locking& step) {
  if (const auto against = reason_to_stop(c)) return call_off(c, *against);
  const Case now = c.as_case();
  const Seeking::Move move = step.pass.seeking.next(now, c.attempt().holds, c.attempts.overtakes);
  if (const auto* decision = std::get_if<Decision>(&move)) return *decision;
  if (const auto* why = std::get_if<Verdict>(&move)) return call_off(c, *why);
  return with_every_lock(c, now, step);
}

Next go_on(const Context& c, Preparing& step) {
  Attempt& open = c.attempt();
  const Verdict meanwhile = while_preparing(open);
  const auto& fresh = c.trouble().pass.fresh;
  if (const auto against = fresh ? fresh : reason_to_stop(c)) return call_off(c, *against);
  if (!open.hooks_ended) {
    if (auto hook = next_hook(c, step, Stage::pre_reboot, meanwhile)) return hook;
    if (fresh) return std::nullopt;
    open.hooks_ended = c.now;
  }
  const Case now = c.as_case();
  if (now.delay_left > 0s) return c.sleep_until(c.now.boot + now.delay_left, meanwhile);
  if (c.seen.config_still_at) return c.sleep_until(*c.seen.config_still_at, meanwhile);

  // The row says that the node reboots only if its groups still have room. The last look counts
  // again, so of two nodes that commit at once, at least one sees the other.
  if (c.settings.fleet() && !open.pass.committed_at) {
    if (!c.seen.answers.rows) return Decision{{Effect::Kind::ask_rows}};
    if (const auto against = unknown_rows(now)) return call_off(c, *against);
    if (const auto against = crowded_group(now)) return call_off(c, *against);
    open.pass.committed_at = c.now.wall;
    open.requests = now.need->requests;
  }
  if (c.settings.fleet() && !step.pass.has_posted)
    return Decision{{Effect::Kind::post_row}, meanwhile};
  open.holds.ttl = std::max(open.holds.ttl, c.settings.lock_ttl);
  return Decision{{.kind = Effect::Kind::renew_locks, .span = c.settings.lock_ttl}, meanwhile};
}

void on_renewal(const Context& c, const Completion& done) {
  Objection why = done.error ? refusal({}, *done.error) : Objection();
  for (const HoldInfo& hold : done.holds) {
    if (why || hold.remaining >= least_after_renewal(c.settings)) continue;
    why = rollout::refused(Code::limit,
                           format("the agent's max-hold for {} leaves less than the lock-ttl of "
                                  "{} after the hooks; raise the max-hold, or lower the lock-ttl",
                                  hold.name, format_duration(c.settings.lock_ttl)));
  }
  if (why) {
    call_off(c, *why);
    return;
  }
  Attempt& open = c.attempt();
  c.trouble().stands = false;
  open.for_kernel = c.needs.findings.kernel;
  c.attempts.resumed_by_fleet = false;
  open.requests = c.need().value_or(Need{}).requests;
  c.attempts.known_orders.clear();
  remember_orders(c);
  enter(c, Rebooting{.in_last_look = true});
}

}  // namespace nodelock::reboot
