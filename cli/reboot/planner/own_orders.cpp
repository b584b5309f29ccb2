#include "cli/reboot/planner/own_orders.h"

#include "cli/reboot/conditions/timing.h"
#include "protocol/base/failure.h"

namespace nodelock::reboot {
namespace {

/// Returns whether the work of the request has been done, or cannot be stopped any more.
bool is_answered(const Order& request, const State& state, const Stamp& now) {
  const auto& open = state.attempts.open;
  if (state.needs.requests.has_finished(request.id)) return true;
  if (open && open->is<Acting>()) return has(open->requests, request.id);
  return open && open->has_just_rebooted(now) && precedes_reboot(request, open->at, now);
}

rollout::Given repeated(const Order& earlier, Order request, const State& state) {
  if (earlier.action != request.action) {
    throw Failure(Code::conflict, format("the action {0} is still requested; wait for it, or run "
                                         "'nodelock-reboot cancel --action {0}'",
                                         earlier.action));
  }
  // Only an order with a new id can be a person's answer to work that has gone wrong.
  if (!has(state.attempts.known_orders, earlier.id)) request.id = earlier.id;
  request.now = request.now || earlier.now;
  if (request.reason.empty()) request.reason = earlier.reason;
  request.first_given = earlier.first_given.value_or(earlier.at.wall);
  return {request, request.now != earlier.now || request.reason != earlier.reason};
}

}  // namespace

std::string place_of(const Order& order) {
  return order.action.empty() ? std::string(name_of(order.kind)) : "action";
}

rollout::Given merged_with(const Orders& standing, Order wanted, const State& state) {
  wanted.place = place_of(wanted);
  for (const Order& earlier : standing.all) {
    if (earlier.place != wanted.place || !earlier.fault.empty()) continue;
    if (wanted.kind == OrderKind::pause && earlier.left(wanted.at) >= wanted.length)
      return {earlier, false};
    if (wanted.kind == OrderKind::request && !is_answered(earlier, state, wanted.at))
      return repeated(earlier, wanted, state);
  }
  return {wanted, true};
}

std::vector<Order> spent_orders(const State& state, const Orders& orders, const Stamp& now) {
  std::vector<Order> spent;
  for (const Order& order : orders.all) {
    if (state.needs.requests.has_finished(order.id) ||
        (order.kind == OrderKind::pause && is_spent(order, now)))
      spent.push_back(order);
  }
  return spent;
}

}  // namespace nodelock::reboot
