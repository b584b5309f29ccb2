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
