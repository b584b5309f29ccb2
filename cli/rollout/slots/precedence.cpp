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

Predecessors stuck(const std::string& group, std::string_view why) {
  return {format("this node goes after {}, but {}", group, why), true};
}

Predecessors predecessors_in(const Look& look, const Addressee& own, const Picture& picture,
                             const Orders& orders) {
  const std::string& group = look.group;
  if (const auto why = why_never_through(group, own, picture)) return stuck(group, *why);

  Predecessors found;
  for (const PostedRow& posted : picture.rows) {
    const Row& row = posted.row;
    if (is_own_row(row, own) || !row.is_in(group)) continue;
    if (is_in_trouble(posted) && orders.is_excused(posted)) continue;
    if (is_lost(posted) || row.state == NodeState::failed) {
      return stuck(group, format("{} {}; mend it, or go on without it by 'nodelock-reboot resume "
                                 "--all' or 'nodelock-reboot forget {}'",
                                 *row.node, is_lost(posted) ? "is lost" : "has failed",
                                 shell_word(*row.node)));
    }
    const std::string remains = what_remains(posted, {look}, orders);
    if (remains.empty()) continue;
    if (found.pending++ == 0 || (row.needs_person && !found.needs_person))
      found.obstacle = format("this node goes after {}, and {} {}", group, *row.node, remains);
    found.needs_person = found.needs_person || row.needs_person;
  }
  return found;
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

Predecessors predecessors_of(const Addressee& own, const std::vector<Look>& looks,
                             const Picture& picture, const Orders& orders) {
  Predecessors all;
  for (const Look& look : looks) {
    Predecessors found = predecessors_in(look, own, picture, orders);
    if (found.needs_person) return found;
    if (all.obstacle.empty()) all.obstacle = found.obstacle;
    all.pending += found.pending;
  }
  return all;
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

std::string warning_about_looks(const std::vector<PostedRow>& rows, const Scope& scope) {
  std::vector<std::string> names;
  for (const PostedRow& posted : rows) {
    if (scope.includes(posted.row) && !posted.row.can_look()) names.push_back(*posted.row.node);
  }
  if (names.empty()) return "";
  return format("{} cannot be asked to look at the sentinel, so only the reported state counts",
                joined(names));
}

/// The clock keeps the serials rising when the last order has expired, or when two are given at
/// once.
Look next_look(const std::string& group, const Orders& orders, WallTime now) {
  return {group, std::max(orders.serial_for(group) + 1, now.time_since_epoch().count())};
}

}  // namespace nodelock::rollout
