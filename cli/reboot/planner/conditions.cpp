// Whether a reboot is needed, and whether it is allowed.
#include "cli/reboot/planner/planner.h"
#include "protocol/base/limits.h"
#include "protocol/base/text.h"

namespace nodelock::reboot {

/// Returns the request that still waits for its reboot, or null.
const RebootRequest* Planner::request() const {
  const auto& order = seen_.orders.request;
  return order && order->at != state_.answered_request ? &*order : nullptr;
}

std::optional<Need> Planner::need() const {
  const Findings& findings = state_.findings;
  std::optional<Need> need;
  if (findings.needed_since && findings.sentinel_failure.empty() && findings.at.same_boot(now_)) {
    const std::string file = printable(format("{} exists", settings_.sentinel));
    need = {settings_.sentinel_command.empty() ? std::string(shortened(file, limits::reason_bytes))
                                               : "the sentinel command asks for a reboot",
            findings.needed_since->wall, findings.needed_since->age(now_)};
  }
  if (const RebootRequest* order = request()) {
    const WallTime since = order->first_given.value_or(order->at.wall);
    const Micros age = order->at.age(now_) + std::max<Micros>(order->at.wall - since, 0s);
    need = {order->reason.empty() ? "a reboot was requested" : order->reason,
            need ? std::min(need->since, since) : since, need ? std::max(need->age, age) : age,
            order->now};
  }
  return need;
}

/// Every condition, the cheapest first. The locks come last, since the commands take time.
Planner::Judgement Planner::judge() const {
  const Answers& answers = seen_.answers;
  if (!answers.sentinel && seen_.config_fault.empty())
    return {.missing = Action{Kind::ask_sentinel}};
  if (auto against = quick_objection()) return {.against = against};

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

  if (!settings_.fleet()) return {};
  if (!answers.fleet) return {.missing = Action{Kind::ask_fleet}};
  const auto& error = answers.fleet->error;
  if (!error || (seen_.ordinary_user && error->code == Code::denied)) return {};
  const std::string cannot = "cannot ask whether the fleet is paused";
  Verdict verdict = refusal({.fleet = true}, *error);
  verdict.text = format("{}: {}", cannot, error->message);
  if (verdict.state == NodeState::deferred)
    verdict = {verdict.state, Cause::unavailable, verdict.code, verdict.text, cannot};
  return {.against = verdict};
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
  if (!needed)
    return Verdict{.text =
                       state_.attempt ? "the reboot is no longer needed" : "no reboot is needed"};
  if (!seen_.storage_fault.empty()) return failed(Cause::storage, seen_.storage_fault);
  if (!orders.pause_fault.empty()) return failed(Cause::storage, orders.pause_fault);
  if (request() == nullptr && state_.repeats >= settings_.max_repeats) {
    return failed(Cause::loop,
                  format("{} reboots in a row have not cleared the sentinel; clear it, or run "
                         "'nodelock-reboot resume' to allow more",
                         state_.repeats));
  }
  const auto of_time = objections_of_time(*needed);
  return of_time.empty() ? std::nullopt : std::optional(of_time.front());
}

}  // namespace nodelock::reboot
