#include "cli/rollout/slots/precedence.h"

#include "protocol/base/phrases.h"

namespace nodelock::rollout {
namespace {

bool is_own_row(const Row& row, const Addressee& own) {
  return row.abilities && row.abilities->handle == own.handle;
}

/// Returns a node that, by way of `first`, waits for a group of this node.
std::optional<std::string> cycle_through(const std::string& first, const Addressee& own,
                                         const Picture& picture) {
  std::vector<std::string> groups{first};
  for (std::size_t i = 0; i < groups.size(); ++i) {
    for (const PostedRow& posted : picture.rows) {
      const Row& row = posted.row;
      if (is_own_row(row, own) || !has(row.groups, groups[i])) continue;
      for (const std::string& next : row.after) {
        if (has(own.groups, next)) return format("{} goes after {}", *row.node, next);
        if (!has(groups, next)) groups.push_back(next);
      }
    }
  }
  return std::nullopt;
}

/// `request --now` does not wait for a node that it does not name, and that waits for its window.
bool is_passed_by(const Follower& follower, const Row& row, const Orders& orders) {
  const auto names_row = [&](const std::string& id) {
    const Order* request = orders.find(OrderKind::request, id);
    return row.keeps(id) || (request != nullptr && request->is_for(row));
  };
  return !follower.urgent_requests.empty() && row.state == NodeState::deferred &&
         (row.cause == Cause::window || row.cause == Cause::jitter) &&
         std::ranges::none_of(follower.urgent_requests, names_row);
}

/// A node that goes last does not wait for one that waits for it in turn.
bool waits_too(const Follower& follower, const Row& row, const Look& look) {
  const auto is_own = [&](const std::string& group) { return has(follower.own.groups, group); };
  const bool has_looked = !row.can_look() || serial_for(row.looked, look.group) >= look.serial;
  return std::ranges::any_of(row.after, is_own) || (row.goes_last && has_looked);
}

Predecessors obstacle_in(const PostedRow& posted, const Follower& follower, const Look& look,
                         const Orders& orders, WallTime now) {
  const Row& row = posted.row;
  const Standing standing = standing_of(posted, orders, now);
  const bool is_last_if = !has(follower.after, look.group);
  const std::string lead =
      format("this node goes {} {}", is_last_if ? "last in" : "after", look.group);
  if (standing == Standing::excused) return {};
  if (standing == Standing::lost || row.state == NodeState::failed) {
    return {format("{}, but {} {}; {}", lead, *row.node,
                   standing == Standing::lost ? "is lost" : "has failed", advice_about(*row.node)),
            true, posted.id};
  }
  if (standing == Standing::in_service &&
      (is_passed_by(follower, row, orders) || (is_last_if && waits_too(follower, row, look))))
    return {};
  std::string remains = what_remains(posted, {look}, orders);
  if (remains.empty() && standing != Standing::in_service) remains = "is out of service";
  if (remains.empty()) return {};
  return {format("{}, and {} {}", lead, *row.node, remains), row.needs_person, posted.id};
}

}  // namespace

std::optional<std::string> why_never_through(const std::string& group, const Addressee& own,
                                             const Picture& picture) {
  if (const auto cycle = cycle_through(group, own, picture))
    return format("{}, which makes a cycle; remove one of the two 'after' settings", *cycle);
  const auto is_member = [&](const PostedRow& posted) {
    return !is_own_row(posted.row, own) && has(posted.row.groups, group);
  };
  if (has(own.groups, group) || std::ranges::any_of(picture.rows, is_member)) return std::nullopt;
  return "no node has reported that it is in that group; start one, or mend 'after'";
}

Predecessors predecessors_of(const Follower& follower, const Picture& picture, const Orders& orders,
                             WallTime now) {
  for (const std::string& group : follower.after) {
    if (const auto why = why_never_through(group, follower.own, picture))
      return {format("this node goes after {}, but {}", group, *why), true};
  }
  return predecessors_among(follower, picture, orders, now);
}

Predecessors predecessors_among(const Follower& follower, const Picture& picture,
                                const Orders& orders, WallTime now) {
  Predecessors first;
  for (const Look& look : follower.looks) {
    for (const PostedRow& posted : picture.rows) {
      if (is_own_row(posted.row, follower.own) || !posted.row.is_in(look.group)) continue;
      Predecessors found = obstacle_in(posted, follower, look, orders, now);
      if (found.needs_person) return found;
      if (first.obstacle.empty()) first = found;
    }
  }
  return first;
}

std::string what_remains(const PostedRow& posted, const std::vector<Look>& looks,
                         const Orders& orders) {
  const Row& row = posted.row;
  if (row.state != NodeState::idle) return format("is {}", name_of(row.state));
  for (const Order& request : orders.of(OrderKind::request)) {
    if (request.is_open_for(row) && row.abilities->accepts_requests)
      return "has a request to carry out";
  }
  for (const Look& look : looks) {
    if (row.can_look() && order_of(look).is_for(row) &&
        serial_for(row.looked, look.group) < look.serial)
      return "has not looked at its sentinel yet";
  }
  return "";
}

std::vector<std::string> warnings_about(const Scope& scope, const Picture& picture,
                                        const Orders& orders, WallTime now) {
  std::vector<std::string> warnings;
  std::vector<std::string> names;
  for (const PostedRow& posted : picture.rows) {
    if (!scope.includes(posted.row)) continue;
    if (standing_of(posted, orders, now) == Standing::excused) {
      warnings.push_back(format("{} is excused, and is not waited for", *posted.row.node));
    } else if (!posted.row.can_look()) {
      names.push_back(*posted.row.node);
    }
  }
  if (!names.empty()) {
    warnings.push_back(
        format("{} cannot be asked to look at the sentinel, so only the reported state counts",
               joined(names)));
  }
  return warnings;
}

/// The clock keeps the serials rising when the last order has expired, or when two are given at
/// once.
Look next_look(const std::string& group, const Orders& orders, WallTime now) {
  return {group, std::max(orders.serial_for(group) + 1, now.time_since_epoch().count())};
}

}  // namespace nodelock::rollout
