// The coordinator's part in a roll-out: it posts this node's row, and listens for orders.
#pragma once

#include "cli/reboot/planner/plan.h"
#include "cli/reboot/settings/config.h"
#include "cli/rollout/board/board.h"

namespace nodelock::reboot {

using rollout::Board;
using rollout::Row;

/// It never throws, and nothing that it fails to post stops a reboot or a recovery.
class FleetReporter {
 public:
  explicit FleetReporter(const Config& config) : config_(config) {}

  /// Before the action of each plan: posts what has changed.
  void report(const Plan& plan);
  /// At least every second: posts what is still unposted, shows that this node is alive, and looks
  /// for orders if they could matter.
  void refresh();
  FleetOrders ask_for_orders();

  /// As last seen; empty if there is none.
  const std::string& pause() const { return orders_.pause; }
  /// Returns whether the orders have changed since the last call.
  bool take_changed_orders() { return std::exchange(orders_changed_, false); }

 private:
  const Settings& settings() const { return config_.line().settings; }
  Board board(Millis timeout) const { return Board({settings().fleet_socket, timeout}); }
  void post(Millis timeout);

  const Config& config_;
  std::optional<Row> row_;
  std::optional<Row> posted_;
  std::vector<PastAttempt> unposted_;
  std::optional<std::int64_t> last_attempt_;
  bool service_ = false;
  BootTime post_at_;

  FleetOrders orders_;
  std::optional<Micros> listen_period_;
  BootTime listened_at_;
  bool orders_changed_ = false;
};

}  // namespace nodelock::reboot
