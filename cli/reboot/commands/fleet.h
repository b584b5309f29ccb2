// What the commands for a fleet have in common.
#pragma once

#include "cli/reboot/settings/command_line.h"
#include "cli/rollout/board/board.h"
#include "cli/rollout/report/table.h"

namespace nodelock::reboot {

using rollout::Board;
using rollout::FleetTable;
using rollout::PostedRow;
using rollout::TableLine;

inline Board board_of(const CommandLine& line) {
  return {{line.settings.fleet_socket, line.settings.agent_timeout}, line.settings.lock};
}

/// The pauses that concern the groups of `scope`, or the nodes of `table`.
inline std::vector<Order> pauses_meant(const rollout::Orders& orders, const rollout::Scope& scope,
                                       const FleetTable& table) {
  std::vector<Order> pauses = orders.all;
  std::erase_if(pauses, [&](const Order& pause) {
    const auto is_paused = [&](const TableLine& line) {
      return pause.concerns({line.node(), line.posted.row.groups});
    };
    if (pause.kind != OrderKind::pause) return true;
    return !scope.all && !pause.concerns({"", scope.groups}) &&
           std::none_of(table.lines.begin(), table.lines.end(), is_paused);
  });
  return pauses;
}

}  // namespace nodelock::reboot
