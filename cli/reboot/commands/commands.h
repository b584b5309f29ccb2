// nodelock-reboot's commands. Each returns the exit code, or throws Failure.
#pragma once

#include "cli/reboot/settings/command_line.h"

namespace nodelock::reboot {

using Command = int(const CommandLine& line);

/// The service, and --once.
Command coordinate;
Command check_node, show_status, show_metrics, show_history, show_window;
Command order_request, order_cancel, order_pause, order_unpause, order_resume, wait_for_node;

// With --all, --in or --node.
Command check_fleet, show_fleet_status, show_fleet_metrics, show_fleet_history;
Command request_of_fleet, cancel_in_fleet, wait_for_fleet;
Command pause_fleet, unpause_fleet, resume_fleet, forget_node;

}  // namespace nodelock::reboot
