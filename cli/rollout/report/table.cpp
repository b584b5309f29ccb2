#include "cli/rollout/report/table.h"

#include "protocol/base/duration.h"
#include "protocol/base/failure.h"
#include "protocol/base/phrases.h"

namespace nodelock::rollout {
namespace {

void add_detail(TableLine& line, std::string_view text) {
  line.detail += format("{}{}", line.detail.empty() ? "" : "; ", text);
}

TableLine line_of(const PostedRow& posted, WallTime now) {
  const Row& row = posted.row;
  TableLine line{posted, row.state, row.cause,
                 row.cause ? format("{}: {}", name_of(*row.cause), row.detail) : row.detail,
                 row.since.value_or(now - posted.age)};
  if (is_lost(posted) && row.state != NodeState::lost) {
    line.detail = format(
        "{}; it was {}{}",
        is_overdue(posted) ? "its hold ended before it came back healthy" : "it has fallen silent",
        name_of(row.state), line.detail.empty() ? "" : format(" ({})", line.detail));
    if (!is_overdue(posted)) line.since = now - posted.silent_for;
    line.state = NodeState::lost;
    line.cause.reset();
    line.posted.row.hook.reset();
    return line;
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

/// Returns a line for each row, and for each holder that has no row.
std::vector<TableLine> all_lines(const Picture& picture, WallTime now) {
  std::vector<TableLine> lines;
  lines.reserve(picture.rows.size());
  for (const PostedRow& posted : picture.rows) lines.push_back(line_of(posted, now));

  std::map<std::string, std::size_t> strangers;
  for (const Slot& slot : picture.slots) {
    if (slot.has_ended) continue;
    const HoldInfo& hold = slot.hold;
    if (slot.row) {
      add_slot(lines[*slot.row], slot, now);
      continue;
    }
    const std::string node = hold.node.value_or(hold.owner);
    const auto [found, is_new] = strangers.emplace(node, lines.size());
    if (is_new) {
      const Row row{.node = node,
                    .lock = hold.name.substr(0, hold.name.size() - slot.group.size() - 1),
                    .fleetlock = hold.owner == fleetlock_owner};
      lines.push_back({.posted = {.row = row}, .detail = "it has no row", .since = hold.acquired});
    }
    lines[found->second].posted.row.groups.push_back(slot.group);
    add_slot(lines[found->second], slot, now);
  }
  std::stable_sort(lines.begin(), lines.end(),
                   [](const auto& a, const auto& b) { return a.node() < b.node(); });
  return lines;
}

}  // namespace

FleetTable::FleetTable(const Picture& picture, const Scope& scope, WallTime now)
    : lines(all_lines(picture, now)) {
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
    const bool is_named =
        std::any_of(scope.groups.begin(), scope.groups.end(),
                    [&](const std::string& group) { return halt.name.ends_with('/' + group); });
    if (scope.all || is_named || locks_of_nodes.contains(halt.name)) halts.push_back(halt);
  }
}

void FleetTable::add_requests(const Orders& orders) {
  for (TableLine& line : lines) {
    for (const Order& request : orders.of(OrderKind::request)) {
      const Row& row = line.posted.row;
      if (line.state != NodeState::idle || !request.is_open_for(row) ||
          !row.abilities->accepts_requests)
        continue;
      line.state = NodeState::ready;
      add_detail(line, "it has not noticed a request yet");
    }
  }
}

std::optional<Code> FleetTable::code() const {
  std::set<NodeState> states{NodeState::idle};
  for (const TableLine& line : lines) states.insert(line.state);
  if (!halts.empty() || states.contains(NodeState::halted)) return Code::halted;
  if (states.contains(NodeState::failed) || states.contains(NodeState::lost)) return Code::failed;
  return states.size() > 1 ? std::optional(Code::busy) : std::nullopt;
}

std::string about_halt(const HaltInfo& halt) {
  return format(
      "{} is halted: the hold of {} {}; when it is safe to go on, run: nodelock-reboot resume "
      "--all",
      halt.name, halt.node.value_or(halt.owner), past_tense(halt.cause));
}

void require_known(const Scope& scope, const Picture& picture) {
  const auto require = [&](const Scope& part, std::string_view complaint) {
    const FleetTable table(picture, part, {});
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
  if (picture.rows.empty())
    throw Failure(Code::not_held, "no coordinator in the fleet has reported");
}

}  // namespace nodelock::rollout
