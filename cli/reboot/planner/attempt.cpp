// An attempt up to its reboot: the hooks, the last look, and the reboot command.
#include "cli/reboot/planner/planner.h"
#include "protocol/base/duration.h"
#include "protocol/base/text.h"

namespace nodelock::reboot {
namespace {

/// How long to wait for an order that is being written.
constexpr Millis order_pause = 50ms;

Verdict started(const char* text) { return {.state = NodeState::rebooting, .text = text}; }

}  // namespace

bool awaits_reboot(const State& state, const std::optional<Stamp>& command_run_for,
                   const Stamp& now) {
  const auto& attempt = state.attempt;
  return attempt && attempt->step == Step::rebooting && !attempt->at.is_across_a_reboot(now) &&
         (!attempt->in_last_look || command_run_for == attempt->at);
}

/// If an attempt is open, the new attempt takes over its holds, and its duty to run the hooks and
/// health checks.
Planner::Decision Planner::begin_attempt(const Verdict& verdict) {
  const Need needed = *need();
  Attempt next{.began = now_,
               .reason = needed.reason,
               .kernel = seen_.kernel,
               .by = needed.by,
               .action = needed.action,
               .owner = format("reboot-{:016x}", seen_.random),
               .lock = settings_.lock,
               .ttl = settings_.lock_ttl};
  if (const auto& open = state_.attempt) {
    next.owner = open->owner;
    next.lock = open->lock;
    next.slots = open->slots;
    next.ttl = std::max(next.ttl, open->ttl);
    next.drained = open->drained;
    next.booted = open->booted;
    next.began_down = open->drained || open->booted;
    next.left_at = open->left_at;
    next.returned_at = open->returned_at;
  }
  state_.attempt = std::move(next);
  state_.last_owner = attempt().owner;
  pass_ = {.trigger = pass_.is_service() ? Trigger::order : pass_.trigger,
           .purpose = pass_.purpose,
           .phase = Phase::choosing,
           .waiting_since = now_.boot,
           .last_seen_full = now_.boot,
           .looks = pass_.looks};
  enter(Step::locking);
  // A sleep of no length makes the driver store the attempt, and makes `status` stop here.
  return {{Kind::sleep}, verdict};
}

Verdict Planner::while_preparing() const {
  const std::string work =
      attempt().action.empty() ? "its reboot" : "the action " + attempt().action;
  return {.state = NodeState::preparing,
          .text = format("the locks are held, and the node is being prepared for {}", work)};
}

void Planner::enter(Step step) {
  if (const auto& left = attempt().left_at;
      left && step >= Step::soaking && attempt().step < Step::soaking)
    attempt().out_of_service = to_millis(left->age(now_));
  attempt().step = step;
  attempt().at = now_;
  attempt().hooks_done.clear();
  attempt().hooks_ended.reset();
  attempt().repairs.reset();
  attempt().in_last_look = false;
  attempt().failing_check.reset();
}

std::optional<Verdict> Planner::reason_to_stop() const {
  if (seen_.terminating) return deferred(Cause::unavailable, "the coordinator was told to stop");
  if (!seen_.lost_hold.empty())
    return deferred(Cause::lock, format("the lock was lost: {}", seen_.lost_hold));
  if (auto against = quick_objection()) return against;
  const auto wanted = locks_wanted();
  const bool has_all = attempt().step == Step::locking || reports_only() ||
                       std::all_of(wanted.begin(), wanted.end(),
                                   [&](const LockName& lock) { return pass_.held.contains(lock); });
  if (has_all && attempt().lock == settings_.lock) return std::nullopt;
  return deferred(Cause::lock, "the settings now name other locks");
}

Planner::Decision Planner::prepare() {
  if (const auto against = pass_.trouble ? pass_.trouble : reason_to_stop())
    return abort_for(*against);
  if (!attempt().hooks_ended) {
    if (const auto hook = next_hook(Stage::pre_reboot, while_preparing())) return *hook;
    if (pass_.trouble) return abort_for(*pass_.trouble);
    attempt().hooks_ended = now_;
  }
  if (delay_left() > 0s) return sleep_until(now_.boot + delay_left(), while_preparing());
  if (seen_.config_still_at) return sleep_until(*seen_.config_still_at, while_preparing());
  if (const auto decision = commit()) return *decision;
  attempt().ttl = std::max(attempt().ttl, settings_.lock_ttl);
  return {{.kind = Kind::renew_locks, .span = settings_.lock_ttl}, while_preparing()};
}

/// Makes the row say that the node reboots, if its groups still have room. The last look counts
/// again, so of two nodes that commit at once, at least one sees the other.
std::optional<Planner::Decision> Planner::commit() {
  if (settings_.fleet() && !pass_.committed_at) {
    if (!seen_.answers.rows) return Decision{{Kind::ask_rows}};
    if (const auto against = cannot_ask(seen_.answers.rows->error, "which nodes are down"))
      return abort_for(*against);
    if (const auto against = crowded_group()) return abort_for(*against);
    pass_.committed_at = now_.wall;
  }
  return post_row(Notice::reboot, while_preparing());
}

void Planner::on_renewal(const Completion& done) {
  if (done.error) return call_off(refusal({}, *done.error));
  for (const HoldInfo& hold : done.holds) {
    if (hold.remaining >= least_after_renewal()) continue;
    return call_off(
        refused(Code::limit, format("the agent's max-hold for {} leaves less than the lock-ttl of "
                                    "{} after the hooks; raise the max-hold, or lower the lock-ttl",
                                    hold.name, format_duration(settings_.lock_ttl))));
  }
  state_.failing = false;
  attempt().for_sentinel = state_.findings.needed_since.has_value();
  if (const auto needed = need()) attempt().requests = needed->requests;
  enter(Step::rebooting);
  attempt().in_last_look = true;
  pass_.phase = Phase::storing_intent;
}

/// Everything slow is done by now: the hooks, the renewals, the post of the row, and the sync.
Planner::Decision Planner::take_last_look() {
  if (const auto against = reason_to_stop()) return abort_for(*against);
  if (std::exchange(pass_.phase, Phase::last_look) == Phase::storing_intent)
    return {{Kind::sleep}, while_preparing()};
  if (now_.boot < pass_.sleep_until) return sleep_until(pass_.sleep_until, while_preparing());
  if (seen_.config_still_at) return sleep_until(*seen_.config_still_at, while_preparing());

  const auto [missing, against] = judge();
  if (missing) return {*missing};
  if (against) return abort_for(*against);
  if (!attempt().action.empty()) return begin_action();
  return {{.kind = Kind::reboot, .subject = settings_.reboot_command}, while_preparing()};
}

void Planner::on_reboot_command(const Completion& done) {
  if (done.postponed) {
    pass_.sleep_until = now_.boot + order_pause;
    return;
  }
  attempt().in_last_look = false;
  pass_.phase = Phase::finishing;
  if (done.error && done.error->code != Code::failed)
    return call_off(failed(Cause::storage, done.error->message));
  // A shutdown that has begun signals everything, this command too.
  if (!done.error || done.ended_by_shutdown || seen_.terminating) {
    pass_.result = started("the reboot has been started");
  } else if (const std::string why = format("the reboot command {}", done.error->message);
             done.never_ran) {
    return call_off(failed(Cause::reboot_command, why, done.output));
  } else {
    pass_.result = failed(
        Cause::reboot_command,
        why + "; a reboot may come all the same, so the hold is left to its deadline", done.output);
    record_failure(*pass_.result);
  }
  pass_.retry_at = now_.boot + attempt().ttl;
}

/// The reboot command was run in this boot. Nothing is undone while the hold lasts.
Planner::Decision Planner::await_reboot() {
  const Verdict expected = started("a reboot was started earlier in this boot");
  if (seen_.terminating) return end_pass(last_failure().value_or(expected));
  if (!seen_.answers.locks) return {look_at_locks()};
  const LockView& view = seen_.answers.locks->at({false, attempt().lock});
  // During a shutdown the agent may be gone already.
  const bool answered = view.is_known();
  const Micros left = std::max(attempt().ttl, settings_.lock_ttl) - attempt().at.age(now_);
  if (answered ? holds(view) : left > 0s) {
    pass_.retry_at = now_.boot + (answered ? view.status.holds.front().remaining + 1ms : left);
    return end_pass(last_failure().value_or(expected));
  }

  const Orders& orders = seen_.orders;
  if (must_ask_for_requests()) return {{Kind::ask_fleet}};
  const auto needed = need();
  const bool asked_again = (orders.request && is_new(orders.request->at)) ||
                           (needed && needed->youngest < attempt().at.age(now_));
  const bool resumed = orders.resume && is_new(*orders.resume);
  const bool cancelled = orders.cancel && is_new(*orders.cancel);
  const std::string no_reboot =
      "the reboot command was run, but no reboot came and the hold has ended";
  if (!asked_again && !resumed && !cancelled) {
    if (!state_.failing) {
      record_failure(
          failed(Cause::no_reboot, no_reboot + "; 'nodelock-reboot request' tries again, and "
                                               "'nodelock-reboot cancel' undoes the preparations"));
    }
    return end_pass(*last_failure());
  }
  if (asked_again && pass_.trigger != Trigger::closing) {
    const auto [missing, against] = judge();
    if (missing) return {*missing};
    if (!against) {
      add_to_history(Outcome::no_reboot, no_reboot);
      return begin_attempt(outlasting_holders().value_or(
          Verdict{.state = NodeState::ready,
                  .text = "a new reboot is requested: a pass would reboot now"}));
    }
  }
  call_off(failed(Cause::no_reboot, no_reboot));
  state_.failing = false;
  if (resumed || asked_again) state_.back_off.reset();
  if (pass_.is_service()) pass_.trigger = Trigger::period;
  return finish_attempt();
}

void Planner::call_off(const Verdict& why) {
  attempt().called_off = why;
  const bool bad_file = why.code == Code::config;
  const bool was_refused = why.cause == Cause::config && !bad_file;
  if (why.cause == Cause::hook || why.cause == Cause::reboot_command || was_refused)
    record_failure(why);
  // A pause, a bad config file and a halt need no back-off, since only a person ends them.
  const bool needs_person = why.cause == Cause::pause || bad_file || why.state == NodeState::halted;
  if (attempt().drained && !needs_person) count(state_.back_off, why);
  if (owns_attempt()) pass_.phase = Phase::finishing;
  enter(attempt().drained ? Step::aborting : attempt().booted ? Step::checking : Step::releasing);
  pass_.trouble.reset();
  pass_.sleep_until = {};
  pass_.committed_at.reset();
}

Planner::Decision Planner::abort_for(const Verdict& why) {
  call_off(why);
  return finish_attempt();
}

}  // namespace nodelock::reboot
