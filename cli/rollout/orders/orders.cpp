#include "cli/rollout/orders/orders.h"

#include "protocol/base/text.h"

namespace nodelock::rollout {

Addressee addressee_of(const Row& row) {
  return {row.node.value_or(""), row.groups, row.abilities ? row.abilities->handle : ""};
}

bool Order::concerns(const Addressee& whom) const {
  if (boots) return boots->contains(whom.handle);
  return node ? node == whom.node : !group || has(whom.groups, *group);
}

bool Order::is_for(const Row& row) const { return row.abilities && concerns(addressee_of(row)); }

bool Order::is_open_for(const Row& row) const {
  return is_for(row) && !has(row.met, id) && !has(row.failed, id) && !has(row.cancelled, id) &&
         (!has_expired || row.keeps(id));
}

bool Order::has_expired_for(const Row& row) const {
  Order in_time = *this;
  in_time.has_expired = false;
  return in_time.is_open_for(row) && !is_open_for(row);
}

std::string Order::work() const {
  if (kind == OrderKind::maintenance)
    return length > 0ms ? "maintenance" : "the end of maintenance";
  return action.empty() ? "a reboot" : "the action " + action;
}

std::string Order::subject() const {
  return node.value_or(group.value_or(is_of_fleet() ? "the fleet" : "this node"));
}

std::string Order::about_pause() const {
  if (!is_of_fleet()) return "reboots are paused" + because(reason);
  return format("reboots {} {} are paused by {}{}", node ? "of" : "in", subject(), by,
                because(reason));
}

std::string key_of(const PostedRow& posted) { return fingerprint(posted.id + '\0' + posted.part); }

Order excuse_for(const PostedRow& posted, Millis length) {
  return {.kind = OrderKind::excuse,
          .id = key_of(posted),
          .length = length,
          .episode = std::to_string(posted.row.spell)};
}

Order order_of(const Look& look) {
  return {.kind = OrderKind::look,
          .group = look.group.empty() ? std::nullopt : std::optional(look.group),
          .serial = look.serial};
}

std::vector<std::reference_wrapper<const Order>> Orders::of(OrderKind kind) const {
  std::vector<std::reference_wrapper<const Order>> found;
  for (const Order& order : all) {
    if (order.kind == kind) found.emplace_back(order);
  }
  return found;
}

const Order* Orders::last(OrderKind kind, const Addressee& whom) const {
  const Order* found = nullptr;
  for (const Order& order : all) {
    if (order.kind != kind || !order.fault.empty() || !order.concerns(whom)) continue;
    if (found == nullptr || order.at.boot > found->at.boot) found = &order;
  }
  return found;
}

const Order* Orders::find(OrderKind kind, const std::string& id) const {
  for (const Order& order : all) {
    if (order.kind == kind && order.id == id) return &order;
  }
  return nullptr;
}

std::string Orders::fault_of(OrderKind kind) const {
  for (const Order& order : all) {
    if (order.kind == kind && !order.fault.empty()) return order.fault;
  }
  return "";
}

std::vector<Look> Orders::looks_of(const Addressee& whom) const {
  std::vector<Look> looks;
  for (const Order& look : of(OrderKind::look)) {
    if (look.concerns(whom)) looks.push_back({look.group.value_or(""), look.serial});
  }
  return looks;
}

std::int64_t Orders::serial_for(const std::string& group) const {
  return rollout::serial_for(looks_of({.groups = {group}}), group);
}

const Order* Orders::excuse_of(const PostedRow& posted) const {
  const Order* excuse = find(OrderKind::excuse, key_of(posted));
  if (excuse == nullptr || excuse->episode == forgotten) return nullptr;
  // A node that comes back writes its row anew. A coordinator also does that while it is down.
  const bool is_unchanged = posted.age >= asked_at - excuse->at.boot;
  const bool counts_spells = posted.row.abilities && !posted.row.abilities->key.empty();
  const bool stands =
      counts_spells ? excuse->episode == std::to_string(posted.row.spell) : is_unchanged;
  return stands ? excuse : nullptr;
}

}  // namespace nodelock::rollout
