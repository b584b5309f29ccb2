// Which nodes a request is for.
#pragma once

#include "cli/rollout/nodes/scope.h"
#include "cli/rollout/report/table.h"
#include "cli/rollout/slots/survey.h"

namespace nodelock::rollout {

/// The rows must name every standing request that their node has met, so there is a limit.
constexpr std::size_t most_requests = 100;

struct Targets {
  Boots boots;
  std::vector<std::string> nodes;
  std::vector<std::string> too_young;
  std::vector<std::string> unable;  ///< the name of each, and why
};

/// `older_than` leaves out the nodes that are known to have booted since that time.
Targets targets_of(const std::vector<PostedRow>& rows, const Scope& scope,
                   const std::string& action, std::optional<WallTime> older_than);

/// Returns a sentence for each node of `table` that keeps the request from being carried out now.
std::vector<std::string> obstacles_to(const Order& request, const FleetTable& table, WallTime now);

/// Returns whether no node that has a row still has to obey `request`, or another order that names
/// nodes.
bool is_finished(const Order& request, const std::vector<PostedRow>& rows);

/// An action's name is that of a file, so it must not lead out of the folder.
bool is_action_name(std::string_view name);

}  // namespace nodelock::rollout
