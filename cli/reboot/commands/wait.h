#pragma once

#include "cli/reboot/commands/order_book.h"

namespace nodelock::reboot {

/// The --wait of `request`. It prints the changes and the ending, and returns the exit code.
int follow_request(OrderBook& book, const CommandLine& line, const Order& request);

}  // namespace nodelock::reboot
