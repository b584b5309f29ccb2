#include "cli/rollout/report/table.h"

#include "protocol/base/duration.h"
#include "protocol/base/failure.h"
#include "protocol/base/phrases.h"

namespace nodelock::rollout {
namespace {

void add_detail(TableLine& line, std::string_view text) {
  line.detail += format("{}{}", line.detail.empty() ? "" : "; ", text);
}

/// Shows what the node cannot say of itself.
void show_loss(TableLine& line, const Orders& orders, WallTime now) {
  const PostedRow& posted = line.posted;
  const std::string was = format("it was {}{}", name_of(posted.row.state),
                                 line.detail.empty() ? "" : format(" ({})", line.detail));
  if (line.standing == Standing::excused) {
    const Order& excuse = *orders.excuse_of(posted);
    line.detail = format("excused for another {} by {}{}; {}",
                         format_duration(excuse.left({.boot = orders.asked_at})), excuse.by,
                         because(excuse.reason), was);
  } else if (is_overdue(posted)) {
    line.detail = "its hold ended before it came back healthy; " + was;
  } else if (!posted.row.is_unreadable) {
    line.detail = "it has fallen silent; " + was;
    line.since = now - posted.silent_for;
  }
  line.state = line.standing == Standing::excused ? NodeState::excused : NodeState::lost;
  line.cause.reset();
  line.posted.row.hook.reset();
}

TableLine line_of(const PostedRow& posted, const Orders& orders, WallTime now) {
  const Row& row = posted.row;
  TableLine line{posted,
                 row.state,
                 row.cause,
                 row.cause ? format("{}: {}", name_of(*row.cause), row.detail) : row.detail,
                 row.since.value_or(now - posted.age),
                 standing_of(posted, orders, now)};
  if (line.standing == Standing::lost || line.standing == Standing::excused) {
    show_loss(line, orders, now);
    return line;
  }
  if (line.standing == Standing::maintenance)
    add_detail(line, format("{} left", format_duration(std::max<Micros>(
                                           *row.absence->maintenance_until - now, 0s))));
  const auto is_open = [&](const Order& request) { return request.is_open_for(row); };
  if (row.state == NodeState::idle && std::ranges::any_of(orders.of(OrderKind::request), is_open) &&
      row.abilities->accepts_requests) {
    line.state = NodeState::ready;
    add_detail(line, "it has not noticed a request yet");
  }
  if (posted.hold_left && !row.owner.empty()) {
    const std::string left = format_duration(*posted.hold_left);
    if (row.state == NodeState::rebooting) add_detail(line, format("must be back in {}", left));
    if (row.state == NodeState::recovering) add_detail(line, format("must be healthy in {}", left));
  }
  if (row.hook) {
    add_detail(line, format("{} has run for {}", *row.hook,
                            format_duration(now - row.hook_since.value_or(now))));
  }
  return line;
}

/// Shows a hold that the node's row does not account for.
void add_slot(TableLine& line, const Slot& slot, WallTime now) {
  const HoldInfo& hold = slot.hold;
  const Row& row = line.posted.row;
  if (!row.owner.empty() || row.absence) return;
  add_detail(line, format("{} a slot of {} for another {}", hold.releasing ? "keeps" : "holds",
                          slot.group, format_duration(hold.remaining)));
  if (hold.releasing || line.state != NodeState::idle) return;
  line.state = row.abilities ? NodeState::preparing : NodeState::rebooting;
  line.since = std::min(hold.acquired, now);
}

/// A person's hold says nothing about the node that it was taken on.
std::string about_hand_hold(const Slot& slot) {
  return format("{} has taken a slot of {} by hand, for another {}{}", slot.hold.owner, slot.group,
                format_duration(slot.hold.remaining), because(slot.hold.reason));
}

/// Returns a line for each row, and for each holder that has no row.
std::vector<TableLine> all_lines(const Picture& picture, const Orders& orders, WallTime now) {
  std::vector<TableLine> lines;
  lines.reserve(picture.rows.size());
  for (const PostedRow& posted : picture.rows) lines.push_back(line_of(posted, orders, now));
  std::map<std::string, std::size_t> strangers;
  for (const Slot& slot : picture.slots) {
    if (slot.has_ended) continue;
    const HoldInfo& hold = slot.hold;
    if (slot.row) {
      add_slot(lines[*slot.row], slot, now);
      continue;
    }
    const std::string lock = hold.name.substr(0, hold.name.size() - slot.group.size() - 1);
    if (!is_for_a_reboot(hold)) {
      const Row row{.node = hold.owner, .lock = lock, .groups = {slot.group}};
      lines.push_back({{.row = row},
                       NodeState::down,
                       Cause::slot,
                       about_hand_hold(slot),
                       hold.acquired,
                       Standing::by_hand});
      continue;
    }
    const std::string node = hold.node.value_or(hold.owner);
    const auto [found, is_new] = strangers.emplace(node, lines.size());
    if (is_new) {
      const Row row{.node = node, .lock = lock, .fleetlock = hold.owner == fleetlock_owner};
      lines.push_back({.posted = {.row = row},
                       .detail = "it has no row",
                       .since = hold.acquired,
                       .standing = Standing::at_work});
    }
    lines[found->second].posted.row.groups.push_back(slot.group);
    add_slot(lines[found->second], slot, now);
  }
  std::ranges::stable_sort(lines, {}, &TableLine::node);
  return lines;
}

/// Orders the nodes that wait, as far as their rows tell.
void add_places(std::vector<TableLine>& lines, WallTime now) {
  std::vector<TableLine*> waiting;
  std::map<std::string, WallTime> last_start;
  for (TableLine& line : lines) {
    const Row& row = line.posted.row;
    if (!row.needed_since || row.groups.empty() || line.state == NodeState::lost ||
        line.state == NodeState::excused)
      continue;
    waiting.push_back(&line);
    line.earliest = std::max(row.earliest.value_or(now), now);
    for (const std::string& group : row.groups)
      last_start[group] = std::max(last_start[group], *line.earliest);
  }
  for (TableLine* line : waiting) {
    for (const std::string& group : line->posted.row.after)
      line->earliest = std::max(*line->earliest, last_start[group]);
  }
  std::ranges::stable_sort(waiting, {}, [](const TableLine* line) {
    const Row& row = line->posted.row;
    return std::tuple(row.goes_last, *line->earliest, !row.after.empty(), *row.needed_since);
  });
  std::map<std::string, std::int64_t> places;
  for (TableLine* line : waiting) {
    const Row& row = line->posted.row;
    for (const std::string& group : row.groups) ++places[row.lock_of(group)];
    line->place = places[row.lock_of(row.groups.front())];
  }
}

}  // namespace

FleetTable::FleetTable(const Picture& picture, const Orders& orders, const Scope& scope,
                       WallTime now)
    : lines(all_lines(picture, orders, now)) {
  add_places(lines, now);

  // A node whose groups were edited while it was away is still missing from its earlier groups.
  const auto is_missing_from = [](const Row& row, const std::string& group) {
    return row.absence && has(row.absence->slots, row.lock_of(group));
  };
  std::erase_if(lines, [&](const TableLine& line) {
    const Row& row = line.posted.row;
    return !scope.includes(row) &&
           std::none_of(scope.groups.begin(), scope.groups.end(),
                        [&](const std::string& group) { return is_missing_from(row, group); });
  });

  std::set<std::string> locks_of_nodes;
  for (const TableLine& line : lines) {
    if (!has(scope.nodes, line.node())) continue;
    for (const std::string& group : line.posted.row.groups)
      locks_of_nodes.insert(line.posted.row.lock_of(group));
  }
  for (const HaltInfo& halt : picture.halts) {
    const bool is_named = std::any_of(
        scope.groups.begin(), scope.groups.end(),
        [&](const std::string& group) { return is_lock_of(halt.name, group, picture); });
    if (scope.all || is_named || locks_of_nodes.contains(halt.name)) halts.push_back(halt);
  }
}

std::optional<Code> FleetTable::code() const {
  std::set<NodeState> states{NodeState::idle};
  for (const TableLine& line : lines) states.insert(line.state);
  if (!halts.empty() || states.contains(NodeState::halted)) return Code::halted;
  if (states.contains(NodeState::failed) || states.contains(NodeState::lost)) return Code::failed;
  return states.size() > 1 ? std::optional(Code::busy) : std::nullopt;
}

bool is_lock_of(const std::string& lock, const std::string& group, const Picture& picture) {
  return std::ranges::any_of(
      picture.locks, [&](const std::string& each) { return lock == format("{}/{}", each, group); });
}

std::string about_halt(const HaltInfo& halt) {
  return format(
      "{} is halted: the hold of {} {}; when it is safe to go on, run: nodelock-reboot resume "
      "--all",
      halt.name, halt.node.value_or(halt.owner), past_tense(halt.cause));
}

void require_known(const Scope& scope, const Picture& picture) {
  const auto require = [&](const Scope& part, std::string_view complaint) {
    const FleetTable table(picture, {}, part, {});
    if (table.lines.empty() && table.halts.empty())
      throw Failure(Code::not_held, format("{}; see 'nodelock-reboot status --all'", complaint));
  };
  for (const std::string& group : scope.groups)
    require({.groups = {group}}, format("no node has reported that it is in the group {}", group));
  for (const std::string& node : scope.nodes)
    require({.nodes = {node}}, format("no node named {} has a row", node));
}

void require_nodes(const Scope& scope, const Picture& picture) {
  require_known(scope, picture);
  if (picture.rows.empty() && picture.slots.empty() && picture.halts.empty())
    throw Failure(Code::not_held, "no coordinator in the fleet has reported");
}

}  // namespace nodelock::rollout
