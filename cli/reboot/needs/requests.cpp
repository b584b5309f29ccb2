#include "cli/reboot/needs/requests.h"

namespace nodelock::reboot {
namespace {

/// So many finished orders are remembered beside those that still stand, since a restore of the
/// store can bring an order back.
constexpr std::size_t spare_requests = 64;

/// Dates an order of the fleet by this node's clocks.
KeptOrder kept_form(Order order, const Situation& at) {
  if (!order.is_of_fleet()) return {order};
  const Micros age = order.age(at.now);
  order.at = at.now;
  order.at.wall -= age;
  order.at.boot -= age;
  return {order, at.seen.identity.handle};
}

}  // namespace

std::vector<Order> Requests::open(const Situation& at) const {
  std::vector<Order> all;
  for (const KeptOrder& each : kept) {
    if (at.settings.fleet() && at.settings.accept_requests &&
        each.handle == at.seen.identity.handle)
      all.push_back(each.order);
  }
  for (const Order& request : at.seen.orders.of(OrderKind::request)) {
    if (request.fault.empty() && !has_finished(request.id)) all.push_back(request);
  }
  return all;
}

bool Requests::has_finished(const std::string& id) const {
  return std::ranges::count(finished, id, &FinishedRequest::id) > 0;
}

bool Requests::awaits_proof() const {
  return std::ranges::any_of(finished, [](const FinishedRequest& each) {
    return !each.proven && !each.failed && !each.cancelled;
  });
}

void Requests::take_in(const Situation& at, const Stamp& boot, const std::string& name_of_boot) {
  const std::string& handle = at.seen.identity.handle;
  const auto is_foreign = [&](const KeptOrder& each) {
    return !handle.empty() && !each.handle.empty() && each.handle != handle;
  };
  std::erase_if(kept, is_foreign);
  if (maintenance && is_foreign(*maintenance)) maintenance.reset();

  for (const Order& cancel : at.fleet_orders().of(OrderKind::cancel)) {
    if (cancel.concerns(at.addressee()) && !has_finished(cancel.id))
      finish({cancel.id}, {.cancelled = true});
  }
  for (const KeptOrder& each : std::vector(kept)) {
    if (each.order.action.empty() && each.order.at.is_across_a_reboot(at.now))
      finish({each.order.id});
  }
  if (at.settings.accept_requests) take_in_requests(at, boot, name_of_boot);
  take_in_maintenance(at);
  forget_old(at);
}

void Requests::take_in_requests(const Situation& at, const Stamp& boot,
                                const std::string& name_of_boot) {
  // By this much the age of an order in the fleet may differ from what this node measures.
  constexpr Micros age_slack = 2s;
  const auto& earlier = at.seen.identity.earlier;
  for (const Order& request : at.fleet_orders().of(OrderKind::request)) {
    const bool is_too_old = request.has_expired && !(earlier && earlier->row.keeps(request.id));
    if (!request.concerns(at.addressee()) || is_too_old || has_finished(request.id) ||
        has(kept, KeptOrder{request}))
      continue;
    // The row that the request was made from may have been older than this boot.
    const bool has_booted_since = request.boots->at(at.seen.identity.handle) != name_of_boot &&
                                  boot.age(at.now) <= request.age(at.now) + age_slack;
    if (request.action.empty() && has_booted_since) {
      finish({request.id});
    } else {
      kept.push_back(kept_form(request, at));
    }
  }
}

/// The latest order counts.
void Requests::take_in_maintenance(const Situation& at) {
  std::vector<KeptOrder> orders;
  for (const Orders* source : {&at.seen.orders, &at.fleet_orders()}) {
    for (const Order& order : source->of(OrderKind::maintenance)) {
      if (order.fault.empty() && order.concerns(at.addressee()) && !has_finished(order.id) &&
          (at.settings.accept_requests || !order.is_of_fleet()))
        orders.push_back(kept_form(order, at));
    }
  }
  std::ranges::stable_sort(orders, std::greater(),
                           [&](const KeptOrder& each) { return each.order.age(at.now); });
  for (const KeptOrder& each : orders) {
    finish({each.order.id}, {.proven = true});
    maintenance = each.order.length > 0ms ? std::optional(each) : std::nullopt;
  }
}

void Requests::forget_old(const Situation& at) {
  if (at.settings.fleet() && at.known_fleet_orders() == nullptr) return;
  const auto stands_in = [](const Orders& orders, const std::string& id) {
    return std::ranges::count(orders.all, id, &Order::id) > 0;
  };
  std::size_t surplus = finished.size() - std::min(finished.size(), spare_requests);
  std::erase_if(finished, [&](const FinishedRequest& request) {
    if (surplus == 0) return false;
    --surplus;
    return !stands_in(at.seen.orders, request.id) && !stands_in(at.fleet_orders(), request.id);
  });
}

void Requests::read_back(const rollout::Row& row) {
  const auto add = [&](const std::vector<std::string>& ids, const FinishedRequest& how) {
    for (const std::string& id : ids) {
      if (!has_finished(id)) finish({id}, how);
    }
  };
  add(row.met, {.proven = true});
  add(row.failed, {.failed = true});
  add(row.cancelled, {.cancelled = true});
}

void Requests::finish(const std::vector<std::string>& ids, const FinishedRequest& how) {
  std::erase_if(kept, [&](const KeptOrder& each) { return has(ids, each.order.id); });
  std::erase_if(finished, [&](const FinishedRequest& each) { return has(ids, each.id); });
  for (const std::string& id : ids) finished.emplace_back(how).id = id;
}

void Requests::prove() {
  for (FinishedRequest& request : finished) request.proven = true;
}

void Requests::add_to(rollout::Row& row) const {
  for (const KeptOrder& each : kept) row.kept.push_back({each.order.id, each.order.action});
  for (const FinishedRequest& request : finished) {
    if (request.failed || request.cancelled) {
      (request.failed ? row.failed : row.cancelled).push_back(request.id);
    } else if (request.proven) {
      row.met.push_back(request.id);
    } else {
      row.kept.push_back({request.id});
    }
  }
}

}  // namespace nodelock::reboot
