#include "cli/reboot/conditions/timing.h"

#include "cli/rollout/slots/objections.h"
#include "protocol/base/duration.h"
#include "protocol/base/limits.h"

namespace nodelock::reboot {
namespace {

/// A clock that is behind for this long will not mend itself.
constexpr Micros patience_with_clock = 1h;

Micros time_until(const std::optional<WallTime>& moment, const Case& c) {
  return moment ? *moment - c.now.wall : 0s;
}

bool lacks_the_time(const Case& c) {
  const Calendar& calendar = c.settings.calendar;
  return c.conditions.clock_behind_since &&
         (calendar.has_freezes() || (calendar.has_windows() && !c.need->urgent));
}

bool has_lost_patience(const Case& c) {
  return c.conditions.clock_behind_since->age(c.now) >= patience_with_clock;
}

Verdict about_clock(const Case& c) {
  const Calendar& calendar = c.settings.calendar;
  const Cause cause = calendar.has_freezes() ? Cause::freeze : Cause::window;
  const std::string text = format(
      "the clock is behind {}, which it has shown before, so {}; set the clock, or accept it with "
      "'nodelock-reboot resume'",
      calendar.show(*c.conditions.highest_time),
      cause == Cause::freeze ? "no freeze counts as over" : "no window counts as open");
  return has_lost_patience(c) ? failed(cause, text) : deferred(cause, text);
}

}  // namespace

Objection clock_is_behind(const Case& c) {
  return lacks_the_time(c) && !has_lost_patience(c) ? about_clock(c) : Objection();
}

Objection clock_stays_behind(const Case& c) {
  return lacks_the_time(c) && has_lost_patience(c) ? about_clock(c) : Objection();
}

Objection own_pause(const Case& c) {
  if (pause_left(c) <= 0s) return std::nullopt;
  const Order& pause = *c.seen.orders.last(OrderKind::pause);
  return deferred(Cause::pause,
                  format("reboots are paused for another {}{}", format_duration(pause_left(c)),
                         rollout::because(pause.reason)),
                  pause.about_pause());
}

Objection fleet_pause(const Case& c) {
  // The last seen pause is kept up to date only during an attempt.
  const auto& fresh = c.seen.answers.fleet;
  if (!c.owns_attempt && (!fresh || fresh->error)) return std::nullopt;
  return pause_objection(c.fleet_orders(), c.addressee());
}

Objection freeze(const Case& c) {
  if (lacks_the_time(c)) return std::nullopt;
  return freeze_objection(c.settings.calendar, c.now.wall, c.delay_left);
}

Objection closed_window(const Case& c) {
  if (lacks_the_time(c)) return std::nullopt;
  return window_objection(c.settings.calendar, c.now.wall, c.delay_left);
}

Objection min_interval(const Case& c) {
  if (interval_left(c) <= 0s) return std::nullopt;
  return deferred(Cause::interval,
                  format("the min-interval since the last reboot ends in {}",
                         format_duration(interval_left(c))),
                  "the min-interval since the last reboot has not passed");
}

Objection jitter(const Case& c) {
  if (lacks_the_time(c) || jitter_left(c) <= 0s) return std::nullopt;
  return deferred(Cause::jitter,
                  format("this node's jitter lets it start at {}",
                         c.settings.calendar.show(c.now.wall + jitter_left(c))),
                  "this node's jitter has not passed");
}

Micros uptime_left(const Case& c) {
  return c.settings.max_uptime ? *c.settings.max_uptime - c.needs.boot->age(c.now) : 0s;
}

Micros pause_left(const Case& c) {
  const Order* pause = c.seen.orders.last(OrderKind::pause);
  return pause != nullptr ? pause->left(c.now) : 0s;
}

Micros freeze_left(const Case& c) {
  return time_until(c.settings.calendar.frozen_until(c.now.wall), c);
}

Micros time_to_opening(const Case& c) {
  return time_until(c.settings.calendar.next_opening(c.now.wall), c);
}

Micros interval_left(const Case& c) {
  const auto& last = c.needs.last_reboot;
  return last ? c.settings.min_interval - last->at.age(c.now) : 0s;
}

Micros jitter_left(const Case& c) {
  const Calendar& calendar = c.settings.calendar;
  if (!c.need || c.settings.jitter == 0ms || !calendar.is_open(c.now.wall)) return 0s;
  Micros spread = c.settings.jitter;
  WallTime from = c.now.wall - c.need->age;
  if (const auto closes = calendar.next_change(c.now.wall)) {
    from = calendar.last_opening(c.now.wall).value_or(from);
    // The offset never changes, so a node that had no time left for its hooks would never reboot.
    spread = std::min(spread, (*closes - from - c.settings.reboot_delay) / 2);
  }
  return from + std::chrono::floor<Seconds>(spread * c.seen.jitter_share) - c.now.wall;
}

std::optional<WallTime> earliest_start(const Case& c, bool urgent) {
  constexpr int most_hops = 50;
  const Calendar& calendar = c.settings.calendar;
  const Micros wait =
      urgent ? pause_left(c) : std::max({pause_left(c), interval_left(c), jitter_left(c)});
  // Whole minutes keep the row steady.
  WallTime start =
      wait > 0s ? std::chrono::ceil<std::chrono::minutes>(c.now.wall + wait) : c.now.wall;
  for (int hop = 0; hop < most_hops; ++hop) {
    start = calendar.frozen_until(start).value_or(start);
    if (urgent || calendar.is_open(start)) break;
    start = calendar.next_opening(start).value_or(start);
  }
  return start > c.now.wall ? std::optional(start) : std::nullopt;
}

Millis time_that_fits(const Case& c) {
  const Calendar& calendar = c.settings.calendar;
  const auto closes = c.need && c.need->urgent ? std::nullopt : calendar.next_change(c.now.wall);
  Micros time = limits::duration;
  for (const auto end : {closes, calendar.next_freeze(c.now.wall)}) {
    if (end) time = std::min(time, *end - c.now.wall - c.settings.reboot_delay);
  }
  return std::max(to_millis(time), 0ms);
}

Millis time_to_wait(const Case& c) {
  return std::clamp(std::chrono::ceil<Millis>(c.settings.lock_wait - c.waited), 0ms,
                    time_that_fits(c));
}

bool is_spent(const Order& pause, const Stamp& now) {
  return pause.at.clock_behind && pause.left(now) <= 0s;
}

}  // namespace nodelock::reboot
