// Whether a reboot is needed, and whether it is allowed.
#include "cli/reboot/planner/planner.h"
#include "protocol/base/duration.h"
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
            findings.needed_since->wall};
  }
  if (const RebootRequest* order = request()) {
    const WallTime since = order->first_given.value_or(order->at.wall);
    need = {order->reason.empty() ? "a reboot was requested" : order->reason,
            need ? std::min(need->since, since) : since, order->now};
  }
  return need;
}

/// Every condition, the cheapest first. The locks come last, since the commands take time.
Planner::Judgement Planner::judge() const {
  const Answers& answers = seen_.answers;
  if (!answers.sentinel && seen_.config_fault.empty())
    return {.missing = Action{Kind::ask_sentinel}};
  if (auto against = quick_objection()) return {.against = against};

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
  if (!error || (pass_.report_only && error->code == Code::denied)) return {};
  return {.against = Verdict{NodeState::deferred, Cause::unavailable, error->code,
                             format("cannot ask whether the fleet is paused: {}", error->message),
                             "cannot ask whether the fleet is paused"}};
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
  if (const auto& pause = orders.pause; pause && pause->left(now_) > 0s) {
    const std::string reason = pause->reason.empty() ? "" : ": " + pause->reason;
    return deferred(
        Cause::pause,
        format("reboots are paused for another {}{}", format_duration(pause->left(now_)), reason),
        "reboots are paused" + reason);
  }
  const auto& fleet = seen_.answers.fleet;
  // Outside an attempt, nobody keeps the last seen pause up to date.
  const bool listening = state_.attempt && pass_.attending;
  if (const std::string pause = fleet       ? fleet->pause
                                : listening ? seen_.fleet_pause
                                            : "";
      !pause.empty()) {
    return deferred(Cause::pause, pause);
  }
  return objection_of_time(*needed);
}

std::optional<Verdict> Planner::objection_of_time(const Need& need) const {
  const Calendar& calendar = settings_.calendar;
  const auto too_close = [&](std::string_view what, WallTime end) {
    return format("{} at {}, which leaves no time for the reboot-delay of {}", what,
                  calendar.show(end), format_duration(settings_.reboot_delay));
  };
  const WallTime earliest_reboot = now_.wall + delay_left();
  if (const auto thaw = calendar.frozen_until(now_.wall)) {
    return deferred(Cause::freeze, format("a freeze lasts until {}", calendar.show(*thaw)));
  }
  if (const auto freeze = calendar.next_freeze(now_.wall); freeze && *freeze <= earliest_reboot) {
    return deferred(Cause::freeze, too_close("a freeze begins", *freeze));
  }
  if (need.urgent) return std::nullopt;

  const auto change = calendar.next_change(now_.wall);
  if (!calendar.is_open(now_.wall)) {
    return deferred(Cause::window, format("outside the window, which opens at {}",
                                          calendar.show(change.value_or(now_.wall))));
  }
  if (change && *change <= earliest_reboot)
    return deferred(Cause::window, too_close("the window closes", *change));
  if (const Micros left = interval_left(); left > 0s) {
    return deferred(
        Cause::interval,
        format("the min-interval since the last reboot ends in {}", format_duration(left)),
        "the min-interval since the last reboot has not passed");
  }
  if (const auto start = jittered_start(need); start && *start > now_.wall) {
    return deferred(Cause::jitter,
                    format("this node's jitter lets it start at {}", calendar.show(*start)));
  }
  return std::nullopt;
}

std::optional<WallTime> Planner::jittered_start(const Need& need) const {
  const Calendar& calendar = settings_.calendar;
  if (settings_.jitter == 0ms || !calendar.is_open(now_.wall)) return std::nullopt;
  Micros spread = settings_.jitter;
  WallTime from = std::min(need.since, now_.wall);
  if (const auto closes = calendar.next_change(now_.wall)) {
    from = calendar.last_opening(now_.wall).value_or(from);
    // The offset never changes, so a node that had no time left for its hooks would never reboot.
    spread = std::min(spread, (*closes - from - settings_.reboot_delay) / 2);
  }
  return from + std::chrono::floor<Seconds>(spread * seen_.jitter_share);
}

Micros Planner::delay_left() const {
  const bool delaying = state_.attempt && attempt().hooks_ended;
  const Micros spent = delaying ? attempt().hooks_ended->age(now_) : 0s;
  return std::max<Micros>(settings_.reboot_delay - spent, 0s);
}

/// Returns how long the hooks can be put off before the reboot would fall into a freeze or out of
/// the window.
Millis Planner::time_that_fits() const {
  const auto needed = need();
  const Calendar& calendar = settings_.calendar;
  Micros time = limits::duration;
  for (const auto end : {needed && needed->urgent ? std::nullopt : calendar.next_change(now_.wall),
                         calendar.next_freeze(now_.wall)}) {
    if (end) time = std::min(time, *end - now_.wall - settings_.reboot_delay);
  }
  return std::max(to_millis(time), 0ms);
}

Millis Planner::time_to_wait() const {
  const Micros waited =
      pass_.attending && !pass_.report_only ? now_.boot - pass_.waiting_since : 0s;
  return std::clamp(std::chrono::ceil<Millis>(settings_.lock_wait - waited), 0ms, time_that_fits());
}

Micros Planner::interval_left() const {
  return state_.last_reboot ? settings_.min_interval - state_.last_reboot->at.age(now_) : 0s;
}

}  // namespace nodelock::reboot
