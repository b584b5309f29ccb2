// The --wait of `request`. Each function prints the changes and the ending, and returns the exit
// code.
#pragma once

#include "cli/reboot/commands/fleet.h"
#include "cli/reboot/service/linux_machine.h"

namespace nodelock::reboot {

/// Without a `request`, it waits until no reboot is needed.
int follow_node(LinuxMachine& machine, const CommandLine& line,
                const std::optional<RebootRequest>& request);

/// `rows` are those that the request was made from.
int follow_request(Board& board, const CommandLine& line, const FleetRequest& request,
                   const std::vector<PostedRow>& rows);

}  // namespace nodelock::reboot
