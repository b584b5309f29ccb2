// The roll-out as an admin sees it: the nodes' rows, held against the locks of their groups.
#pragma once

#include "cli/reboot/command_line.h"
#include "cli/rollout/board.h"

namespace nodelock::reboot {

inline Board board_of(const CommandLine& line) {
  return Board({line.settings.fleet_socket, line.settings.agent_timeout});
}

/// Whether a node with these groups is meant by --all or --in.
bool is_meant(const CommandLine& line, const std::vector<std::string>& groups);

struct FleetView {
  /// Throws Failure.
  FleetView(Board& board, const CommandLine& line);

  int exit_code() const;

  std::vector<PostedRow> rows;  ///< with `lost` filled in, and details that have a time left
  std::vector<HaltInfo> halts;
};

}  // namespace nodelock::reboot
