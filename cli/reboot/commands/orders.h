// What several orders to this node's coordinator have in common.
#pragma once

#include "cli/reboot/commands/order_report.h"
#include "cli/reboot/service/linux_machine.h"

namespace nodelock::reboot {

constexpr const char* too_late =
    "the reboot command has already been run in this boot, and this does not undo that";

/// The orders that stop a reboot work even while the config file is bad, with this warning.
void warn_of_bad_config(const CommandLine& line);

/// Returns who runs this process.
std::string present_user();

/// Adds an order to this node's log. A failure is only a warning, since the order has been given.
void log_order(const StateDir& folder, const Fd& lock_for_order, const char* verb,
               const std::string& detail = "");

/// Returns a sentence if an action has begun, which no order stops.
std::optional<std::string> running_action(const StateDir& folder);

/// Returns whether the reboot command has been run in this boot, for an attempt that is still open.
/// Under the lock for orders, "no" means that the coordinator will see the order first.
bool command_has_been_run(LinuxMachine& machine);

/// Closes the attempt of `owner`, whose reboot never came, or waits until the coordinator has
/// closed it. The order that allows this must be stored already.
void close_attempt_without_reboot(LinuxMachine& machine, const std::string& owner,
                                  OrderReport& report);

}  // namespace nodelock::reboot
