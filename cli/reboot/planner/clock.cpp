#include "cli/reboot/planner/clock.h"

namespace nodelock::reboot {
namespace {

constexpr Micros allowed_step_back = 5min;
/// The highest time moves in steps, so that not every decision has something to store.
constexpr Micros highest_time_step = 10s;
/// The start of 2020. A clock that shows an earlier time has not been set.
constexpr WallTime earliest_real_time{1'577'836'800s};

WallTime highest_time(const State& state, const Orders& orders) {
  // With `resume`, a person accepts the clock as it was at that moment.
  if (const Order* resume = state.new_resume(orders)) return resume->at.wall;
  if (state.conditions.highest_time) return *state.conditions.highest_time;

  // The state is new, or from version 0.1.
  WallTime highest = earliest_real_time;
  if (state.last_pass) highest = std::max(highest, state.last_pass->at.wall);
  if (state.attempts.open) highest = std::max(highest, state.attempts.open->at.wall);
  for (const Order& order : orders.all) highest = std::max(highest, order.at.wall);
  return highest;
}

}  // namespace

std::optional<WallTime> clock_is_behind(const State& state, const Orders& orders,
                                        const Stamp& now) {
  const WallTime highest = highest_time(state, orders);
  return now.wall < highest - allowed_step_back ? std::optional(highest) : std::nullopt;
}

void record_clock(State& state, const Orders& orders, const Stamp& now) {
  const WallTime highest = highest_time(state, orders);
  state.conditions.highest_time = now.wall > highest + highest_time_step ? now.wall : highest;
  if (!clock_is_behind(state, orders, now)) {
    state.conditions.clock_behind_since.reset();
  } else if (!state.conditions.clock_behind_since) {
    state.conditions.clock_behind_since = now;
  }
}

}  // namespace nodelock::reboot
