// nodelock-reboot's commands. Each returns the exit code, or throws Failure.
#pragma once

#include "cli/reboot/settings/command_line.h"

namespace nodelock::reboot {

using Command = int(const CommandLine& line);

/// The service, and --once.
Command coordinate;
Command order_request, order_cancel, order_pause, order_unpause, order_resume, order_maintenance;
Command excuse_node, forget_node;
Command wait_for_nodes, show_history, show_window;

// These say other things about a fleet than about one node.
Command check_node, show_status, show_metrics;
Command check_fleet, show_fleet_status, show_fleet_metrics;

}  // namespace nodelock::reboot
