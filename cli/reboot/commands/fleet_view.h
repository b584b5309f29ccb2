// The roll-out as an admin sees it: the nodes' rows, held against the locks of their groups.
#pragma once

#include "cli/reboot/settings/command_line.h"
#include "cli/rollout/board/board.h"

namespace nodelock::reboot {

using rollout::Board;
using rollout::FleetPause;
using rollout::NodeAttempt;
using rollout::PostedRow;
using rollout::Row;

inline Board board_of(const CommandLine& line) {
  return Board({line.settings.fleet_socket, line.settings.agent_timeout});
}

/// Returns whether a node with these groups is meant by --all or --in.
bool is_meant(const CommandLine& line, const std::vector<std::string>& groups);

/// The pauses that concern the nodes which --all or --in means.
std::vector<FleetPause> pauses_meant(Board& board, const CommandLine& line);

struct FleetView {
  /// Throws Failure.
  FleetView(Board& board, const CommandLine& line);

  int exit_code() const;

  std::vector<PostedRow> rows;  ///< with `lost` filled in, and details that have a time left
  std::vector<HaltInfo> halts;
};

}  // namespace nodelock::reboot
