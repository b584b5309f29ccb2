// When a needed reboot may start: pauses, freezes, windows, the min-interval and the jitter.
#include "cli/reboot/planner/planner.h"
#include "protocol/base/duration.h"
#include "protocol/base/limits.h"
#include "protocol/base/text.h"

namespace nodelock::reboot {
namespace {

/// A clock that is behind for this long will not mend itself.
constexpr Micros patience_with_clock = 1h;

}  // namespace

bool is_spent(const Pause& pause, const Stamp& now) {
  return pause.at.clock_behind && pause.left(now) <= 0s;
}

/// Returns them in the order in which they are reported.
std::vector<Verdict> Planner::objections_of_time(const Need& need) const {
  std::vector<Verdict> all;
  const auto add = [&](const std::optional<Verdict>& objection) {
    if (objection) all.push_back(*objection);
  };
  const auto clock = wrong_clock(need);
  if (clock && clock->state == NodeState::failed) add(clock);
  add(pause_objection());
  add(fleet_pause_objection());
  if (clock && clock->state != NodeState::failed) add(clock);
  if (!clock) add(freeze_objection());
  if (need.urgent) return all;

  if (!clock) add(window_objection());
  if (const Micros left = interval_left(); left > 0s) {
    add(deferred(Cause::interval,
                 format("the min-interval since the last reboot ends in {}", format_duration(left)),
                 "the min-interval since the last reboot has not passed"));
  }
  if (const auto start = jittered_start(need); start && *start > now_.wall && !clock) {
    add(deferred(Cause::jitter,
                 format("this node's jitter lets it start at {}", settings_.calendar.show(*start)),
                 "this node's jitter has not passed"));
  }
  return all;
}

/// While the clock is behind, no window counts as open and no freeze as over.
std::optional<Verdict> Planner::wrong_clock(const Need& need) const {
  const Calendar& calendar = settings_.calendar;
  const bool needs_window = calendar.has_windows() && !need.urgent;
  if (!state_.clock_behind_since || (!calendar.has_freezes() && !needs_window)) return std::nullopt;

  const Cause cause = calendar.has_freezes() ? Cause::freeze : Cause::window;
  const std::string text = format(
      "the clock is behind {}, which it has shown before, so {}; set the clock, or accept it with "
      "'nodelock-reboot resume'",
      calendar.show(*state_.highest_time),
      cause == Cause::freeze ? "no freeze counts as over" : "no window counts as open");
  return state_.clock_behind_since->age(now_) < patience_with_clock ? deferred(cause, text)
                                                                    : failed(cause, text);
}

std::optional<Verdict> Planner::pause_objection() const {
  const auto& pause = seen_.orders.pause;
  if (!pause || pause->left(now_) <= 0s) return std::nullopt;
  const std::string reason = pause->reason.empty() ? "" : ": " + pause->reason;
  return deferred(
      Cause::pause,
      format("reboots are paused for another {}{}", format_duration(pause->left(now_)), reason),
      "reboots are paused" + reason);
}

std::optional<Verdict> Planner::fleet_pause_objection() const {
  // The last seen pause is kept up to date only during an attempt.
  if (!owns_attempt() && (!seen_.answers.fleet || seen_.answers.fleet->error)) return std::nullopt;
  const rollout::FleetPause* pause = fleet_orders().pause_of(addressee());
  return pause != nullptr ? std::optional(deferred(Cause::pause, pause->text())) : std::nullopt;
}

std::optional<Verdict> Planner::freeze_objection() const {
  const Calendar& calendar = settings_.calendar;
  if (const auto end = calendar.frozen_until(now_.wall))
    return deferred(Cause::freeze, format("a freeze lasts until {}", calendar.show(*end)));
  const auto start = calendar.next_freeze(now_.wall);
  if (!start || *start > now_.wall + delay_left()) return std::nullopt;
  return deferred(Cause::freeze, too_close("a freeze begins", *start));
}

std::optional<Verdict> Planner::window_objection() const {
  const Calendar& calendar = settings_.calendar;
  const auto change = calendar.next_change(now_.wall);
  if (!calendar.is_open(now_.wall)) {
    return deferred(Cause::window, format("outside the window, which opens at {}",
                                          calendar.show(change.value_or(now_.wall))));
  }
  if (!change || *change > now_.wall + delay_left()) return std::nullopt;
  return deferred(Cause::window, too_close("the window closes", *change));
}

std::string Planner::too_close(std::string_view what, WallTime end) const {
  return format("{} at {}, which leaves no time for the reboot-delay of {}", what,
                settings_.calendar.show(end), format_duration(settings_.reboot_delay));
}

std::optional<WallTime> Planner::jittered_start(const Need& need) const {
  const Calendar& calendar = settings_.calendar;
  if (settings_.jitter == 0ms || !calendar.is_open(now_.wall)) return std::nullopt;
  Micros spread = settings_.jitter;
  WallTime from = now_.wall - need.age;
  if (const auto closes = calendar.next_change(now_.wall)) {
    from = calendar.last_opening(now_.wall).value_or(from);
    // The offset never changes, so a node that had no time left for its hooks would never reboot.
    spread = std::min(spread, (*closes - from - settings_.reboot_delay) / 2);
  }
  return from + std::chrono::floor<Seconds>(spread * seen_.jitter_share);
}

Micros Planner::delay_left() const {
  if (pass_.phase >= Phase::storing_intent && pass_.phase <= Phase::acting) return 0s;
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
  const Micros waited = owns_attempt() && !reports_only() ? now_.boot - pass_.waiting_since : 0s;
  return std::clamp(std::chrono::ceil<Millis>(settings_.lock_wait - waited), 0ms, time_that_fits());
}

Micros Planner::interval_left() const {
  return state_.last_reboot ? settings_.min_interval - state_.last_reboot->at.age(now_) : 0s;
}

}  // namespace nodelock::reboot
