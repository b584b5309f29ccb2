// Whether a needed reboot is allowed.
#include "cli/reboot/planner/planner.h"
#include "protocol/base/text.h"

namespace nodelock::reboot {

/// Every condition, the cheapest first. The locks come last, since the commands take time.
Planner::Judgement Planner::judge() const {
  const Answers& answers = seen_.answers;
  if (!answers.sentinel && seen_.config_fault.empty())
    return {.missing = Action{Kind::ask_sentinel}};
  if (must_ask_for_requests()) return {.missing = Action{Kind::ask_fleet}};
  if (auto against = quick_objection()) return {.against = against};
  // A node may wait long for the nodes that go first, and need not run its blockers meanwhile.
  if (!settings_.after.empty() && !owns_attempt() && !answers.blockers) {
    if (Judgement fleet = judge_fleet(); fleet.missing || fleet.against) return fleet;
  }

  const auto hooks = seen_.hooks.find(Stage::pre_reboot);
  if (hooks == seen_.hooks.end())
    return {.missing = Action{.kind = Kind::list_hooks, .stage = Stage::pre_reboot}};
  if (!hooks->second.failure.empty())
    return {.against = failed(Cause::hook, hooks->second.failure)};

  if (!answers.blockers) return {.missing = Action{Kind::ask_blockers}};
  if (const Blockers& blockers = *answers.blockers; !blockers.objection.empty()) {
    Verdict verdict =
        deferred(blockers.inhibitor ? Cause::inhibitor : Cause::blocker, blockers.objection);
    verdict.output = blockers.output;
    return {.against = verdict};
  }

  if (!answers.locks) return {.missing = look_at_locks()};
  if (auto against = lock_obstacle()) return {.against = against};

  return judge_fleet();
}

/// The orders come last, so that little time passes between a pause and the look that would see it.
Planner::Judgement Planner::judge_fleet() const {
  const Answers& answers = seen_.answers;
  if (!settings_.fleet()) return {};
  const Millis age = owns_attempt() ? 0ms : rollout::least_row_period;
  if (!answers.rows) return {.missing = Action{.kind = Kind::ask_rows, .span = age}};
  if (auto against = cannot_ask(answers.rows->error, "which nodes are down"))
    return {.against = against};
  if (!answers.fleet) return {.missing = Action{Kind::ask_fleet}};
  if (auto against = cannot_ask(answers.fleet->error, "whether the fleet is paused"))
    return {.against = against};
  if (pass_.phase == Phase::last_look &&
      now_.boot - answers.fleet->asked_at > 2 * settings_.agent_timeout)
    return {.against = deferred(Cause::unavailable,
                                "the fleet took too long to say whether it is paused")};

  if (auto against = after_objection()) return {.against = against};
  return {.against = owns_attempt() ? crowded_group() : std::nullopt};
}

std::optional<Verdict> Planner::cannot_ask(const std::optional<Error>& error,
                                           std::string_view question) const {
  if (!error || (seen_.ordinary_user && error->code == Code::denied)) return std::nullopt;
  const std::string cannot = format("cannot ask {}", question);
  Verdict verdict = refusal({.fleet = true}, *error);
  verdict.text = format("{}: {}", cannot, error->message);
  if (verdict.state != NodeState::deferred) return verdict;
  return Verdict{verdict.state, Cause::unavailable, verdict.code, verdict.text, cannot};
}

/// The conditions that are known without asking anyone, and so are watched during waits and hooks.
std::optional<Verdict> Planner::quick_objection() const {
  const Orders& orders = seen_.orders;
  if (!seen_.config_fault.empty()) return failed(Cause::config, seen_.config_fault);
  if (!orders.request_fault.empty()) return failed(Cause::storage, orders.request_fault);
  const auto needed = need();
  if (const std::string& failure = state_.findings.sentinel_failure; !needed && !failure.empty()) {
    return failed(Cause::sentinel, failure);
  }
  if (const auto& fleet = seen_.answers.fleet;
      !needed && fleet && settings_.accept_requests && !seen_.fleet) {
    if (auto against = cannot_ask(fleet->error, "whether the fleet has a request")) return against;
  }
  if (!needed)
    return Verdict{.text =
                       state_.attempt ? "the reboot is no longer needed" : "no reboot is needed"};
  if (!seen_.storage_fault.empty()) return failed(Cause::storage, seen_.storage_fault);
  if (!orders.pause_fault.empty()) return failed(Cause::storage, orders.pause_fault);
  if (!needed->action.empty() && !has(seen_.actions, needed->action)) {
    return failed(Cause::action, format("the action {0} is requested, but {1}/actions/{0} is not "
                                        "an executable file; add it, or cancel the request",
                                        needed->action, settings_.hooks_dir));
  }
  if (!needed->requested && state_.repeats >= settings_.max_repeats) {
    return failed(Cause::loop,
                  format("{} reboots in a row have not cleared the sentinel; clear it, or run "
                         "'nodelock-reboot resume' to allow more",
                         state_.repeats));
  }
  const auto of_time = objections_of_time(*needed);
  return of_time.empty() ? std::nullopt : std::optional(of_time.front());
}

}  // namespace nodelock::reboot
