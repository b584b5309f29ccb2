// The orders that are given on the node itself. There is one place for each kind of order, and one
// more for the request of an action.
#pragma once

#include "cli/reboot/planner/state.h"

namespace nodelock::reboot {

constexpr auto order_places =
    words("request", "action", "cancel", "pause", "resume", "look", "maintenance");

std::string place_of(const Order& order);

/// Returns what stands once `wanted` is given: a longer pause stays, and a request takes in the
/// open request that it repeats. Throws Failure(conflict) if another action is still requested.
rollout::Given merged_with(const Orders& standing, Order wanted, const State& state);

/// Returns the orders that have no effect any more, and should be removed.
std::vector<Order> spent_orders(const State& state, const Orders& orders, const Stamp& now);

}  // namespace nodelock::reboot
