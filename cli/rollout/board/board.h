// A roll-out's notes on the fleet's board: a row for each node, the orders, and the last attempts.
// They only inform. The locks decide who may reboot.
#pragma once

#include "cli/rollout/orders.h"
#include "cli/rollout/rows.h"
#include "protocol/client/client.h"

namespace nodelock::rollout {

/// Every call but orders_for() throws Failure if the fleet agent refuses, or does not answer.
class Board {
 public:
  /// An empty `group` means the whole fleet. An empty `id` means the agent's own node.
  using Name = std::optional<std::string>;

  explicit Board(Client client) : client_(std::move(client)) {}
  Client& client() { return client_; }

  /// With `silent_after`, the row counts as silent unless it is posted again within that time.
  void post(const Row& row, std::optional<Millis> silent_after, const Name& id = {});
  void post(const NodeAttempt& attempt, const Name& id = {});
  std::vector<PostedRow> rows();
  /// Oldest first.
  std::vector<NodeAttempt> attempts();
  void forget(const std::string& id);

  /// Returns the pause that stands, which may be an earlier, longer one.
  FleetPause pause(const Name& group, Millis length, const std::string& reason);
  std::vector<FleetPause> pauses();
  bool unpause(const FleetPause& pause);
  void order_resume(const Name& group);
  FleetOrders orders_for(const std::vector<std::string>& groups);

 private:
  template <class R>
  typename R::Answer ask(const R& request);
  std::vector<Note> notes(const std::string& topic);

  Client client_;
};

}  // namespace nodelock::rollout
