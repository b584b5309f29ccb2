#include "cli/rollout/report/targets.h"

namespace nodelock::rollout {
namespace {

std::string why_unable(const Row& row, const std::string& action) {
  if (row.fleetlock) return "it is a FleetLock node";
  if (!row.abilities) return "its row does not say what it can do";
  if (!row.abilities->accepts_requests) return "its config lacks 'accept-requests = true'";
  if (!action.empty() && !has(row.abilities->actions, action))
    return format("it has no executable actions/{}", action);
  return "";
}

}  // namespace

Targets targets_of(const std::vector<PostedRow>& rows, const Scope& scope,
                   const std::string& action, std::optional<WallTime> older_than) {
  Targets targets;
  for (const PostedRow& posted : rows) {
    const Row& row = posted.row;
    if (!scope.includes(row)) continue;
    if (older_than && row.booted > older_than) {
      targets.too_young.push_back(*row.node);
    } else if (const std::string why = why_unable(row, action); !why.empty()) {
      targets.unable.push_back(format("{} ({})", *row.node, why));
    } else {
      targets.boots[row.abilities->handle] = row.abilities->boot;
      targets.nodes.push_back(*row.node);
    }
  }
  return targets;
}

std::vector<std::string> obstacles_to(const Order& request, const FleetTable& table, WallTime now) {
  const bool urgent = request.now || request.kind == OrderKind::maintenance;
  std::map<WallTime, std::vector<std::string>> late;
  std::set<std::string> groups;
  std::set<std::string> canaries;
  for (const TableLine& line : table.lines) {
    const Row& row = line.posted.row;
    if (!request.is_for(row)) continue;
    groups.insert(row.groups.begin(), row.groups.end());
    if (request.kind == OrderKind::request) canaries.insert(row.after.begin(), row.after.end());
    if (const auto start = urgent ? row.earliest_for_now : row.earliest; start > now)
      late[*start].push_back(line.node());
  }

  std::vector<std::string> texts;
  texts.reserve(late.size());
  for (const auto& [start, nodes] : late) {
    texts.push_back(
        format("{} cannot begin before {}, for {}", joined(nodes), format_utc(start),
               urgent ? "a freeze or a pause" : "a window, a freeze, a pause or the min-interval"));
  }
  for (const TableLine& line : table.lines) {
    const Row& row = line.posted.row;
    const auto is_in = [&](const std::set<std::string>& names) {
      return std::ranges::any_of(names, [&](const std::string& group) { return row.is_in(group); });
    };
    const bool is_out = line.standing != Standing::in_service && line.standing != Standing::excused;
    const bool is_held_up =
        line.state == NodeState::failed || line.state == NodeState::halted ||
        (line.state == NodeState::deferred &&
         !(urgent && (line.cause == Cause::window || line.cause == Cause::jitter)));
    const bool is_as_wanted = request.is_for(row) && request.kind == OrderKind::maintenance &&
                              line.standing == Standing::maintenance;
    if (!is_as_wanted && ((is_out && is_in(groups)) ||
                          ((is_out || is_held_up) && (request.is_for(row) || is_in(canaries)))))
      texts.push_back(format("{} is {}{}", line.node(), name_of(line.state), because(line.detail)));
  }
  return texts;
}

bool is_finished(const Order& request, const std::vector<PostedRow>& rows) {
  return std::none_of(rows.begin(), rows.end(),
                      [&](const PostedRow& posted) { return request.is_open_for(posted.row); });
}

bool is_action_name(std::string_view name) {
  constexpr std::size_t most_bytes = 64;
  constexpr std::string_view allowed =
      "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-.+@";
  return !name.empty() && name.size() <= most_bytes && name.front() != '.' &&
         name.find_first_not_of(allowed) == std::string_view::npos;
}

}  // namespace nodelock::rollout
