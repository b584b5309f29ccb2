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
  if (orders.resume && orders.resume != state.last_resume) return orders.resume->wall;
  if (state.highest_time) return *state.highest_time;

  // The state is new, or from a released version.
  WallTime highest = earliest_real_time;
  if (state.last_pass) highest = std::max(highest, state.last_pass->at.wall);
  if (state.attempt) highest = std::max(highest, state.attempt->at.wall);
  if (orders.request) highest = std::max(highest, orders.request->at.wall);
  if (orders.pause) highest = std::max(highest, orders.pause->at.wall);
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
  state.highest_time = now.wall > highest + highest_time_step ? now.wall : highest;
  if (!clock_is_behind(state, orders, now)) {
    state.clock_behind_since.reset();
  } else if (!state.clock_behind_since) {
    state.clock_behind_since = now;
  }
}

}  // namespace nodelock::reboot
