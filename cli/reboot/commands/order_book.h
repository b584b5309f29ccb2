// Where the orders of a command go: to this node's state folder, or to the fleet's notes. A command
// is written once, over this interface.
#pragma once

#include "cli/reboot/commands/order_report.h"
#include "cli/rollout/report/targets.h"
#include "protocol/os/fd.h"
#include "protocol/program/log.h"

namespace nodelock::reboot {

using rollout::Given;
using rollout::PostedRow;

/// Every call throws Failure if the folder or the fleet agent refuses.
class OrderBook {
 public:
  virtual ~OrderBook() = default;

  virtual Orders orders() = 0;
  /// Returns also those that a node has kept, and whose orders are gone.
  virtual std::vector<Order> requests() = 0;
  /// Returns how the nodes stand. This node has a picture of one row.
  virtual Picture picture() = 0;
  /// Returns how long a service may take to notice an order.
  virtual Micros time_to_notice() const = 0;
  /// Returns whether Kubernetes has deleted the node.
  virtual bool is_deleted(const std::string& node) = 0;
  /// Sleeps until a row may have changed. Returns false if a signal has ended the sleep.
  virtual bool sleep(BootTime until) = 0;

  /// Call this before reading orders that are to be changed. No earlier write can land after it.
  /// Keep the result until the change is in the log, and no longer.
  virtual Fd begin_change() = 0;
  /// Returns the copies of `order` that reach the nodes which the command is about.
  virtual std::vector<Order> addressed(Order order) const = 0;
  /// Returns the nodes that the command's request is for.
  virtual rollout::Targets targets() = 0;
  /// Fills in the order's id, its time and its author.
  virtual Given give(Order order) = 0;
  /// Returns the nodes that the request was still open for, or the subject of another order.
  virtual std::vector<std::string> take_back(const Order& order) = 0;
  /// A failure is only a warning, since the order has been given.
  virtual void log(const std::string& detail) = 0;

  /// Returns a sentence for all work that an order comes too late for. Call it after the order.
  virtual std::vector<std::string> work_under_way() = 0;
  /// Returns a sentence for each thing that keeps a request from being carried out now.
  virtual std::vector<std::string> obstacles(const Order& request) = 0;
  /// Ends the halts that `resume` may end, and returns the names of their locks.
  virtual std::vector<std::string> end_halts(OrderReport& report) = 0;
  /// Does and says what remains after an order of this kind.
  virtual void follow_up(OrderKind kind, OrderReport& report) = 0;
};

std::unique_ptr<OrderBook> folder_book(const CommandLine& line);
std::unique_ptr<OrderBook> fleet_book(const CommandLine& line);

/// An order that stops a reboot works even while the config file is bad, with a warning.
enum class BadConfig : std::uint8_t { refuses, warns };

inline std::unique_ptr<OrderBook> book_of(const CommandLine& line,
                                          BadConfig bad_config = BadConfig::refuses) {
  if (bad_config == BadConfig::refuses) line.require_good_config();
  if (!line.config_fault.empty()) {
    log(Priority::warning,
        format("warning: {}; the order goes to {}", line.config_fault,
               line.scope.is_given() ? line.settings.fleet_socket : line.settings.state_dir));
  }
  return line.scope.is_given() ? fleet_book(line) : folder_book(line);
}

}  // namespace nodelock::reboot
