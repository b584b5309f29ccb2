// A roll-out's notes on the fleet's board: a row for each node, the orders, and the last attempts.
// They only inform. The locks decide who may reboot.
#pragma once

#include "cli/reboot/planner/observations.h"
#include "protocol/client/client.h"

namespace nodelock::reboot {

/// What a node says of itself. It holds no time left, so it changes only when the situation does.
struct Row {
  std::optional<std::string> node;  ///< by default, the name of the fleet agent's node
  std::string lock = "reboot";
  std::vector<std::string> groups;
  NodeState state = NodeState::idle;
  std::optional<Cause> cause;
  std::string detail;
  std::string kernel;
  std::optional<WallTime> since;
  std::string owner;  ///< of its slots, while it is out of service
  bool fleetlock = false;

  bool operator==(const Row&) const = default;
};

struct PostedRow {
  std::string id;
  Row row;
  Millis age{};
  bool silent = false;
};

struct NodeAttempt {
  std::optional<std::string> node;
  std::vector<std::string> groups;
  PastAttempt attempt;
};

struct FleetPause {
  std::string id;
  std::optional<std::string> group;  ///< nothing for the whole fleet
  std::string reason;
  std::string by;
  Millis remaining{};
  bool changed = false;

  /// "reboots in db are paused by root on db1: a bad kernel"
  std::string text() const;
};

/// Every call but orders_for() throws Failure if the fleet agent refuses, or does not answer.
class Board {
 public:
  /// A `group` of nothing means the whole fleet. An `id` of nothing means the agent's own node.
  using Name = std::optional<std::string>;

  explicit Board(Client client) : client_(std::move(client)) {}
  Client& client() { return client_; }

  /// With `silent_after`, the row counts as silent unless it is posted again within that time.
  void post(const Row& row, std::optional<Millis> silent_after, const Name& id = {});
  void post(const NodeAttempt& attempt, const Name& id = {});
  std::vector<PostedRow> rows();
  /// Oldest first.
  std::vector<NodeAttempt> attempts();
  void forget(const std::string& id) { ask(Unpost{"nodes", id}); }

  /// Returns the pause that stands, which may be an earlier, longer one.
  FleetPause pause(const Name& group, Millis length, const std::string& reason);
  std::vector<FleetPause> pauses();
  bool unpause(const FleetPause& pause) { return ask(Unpost{"orders", pause.id}).name.has_value(); }
  void order_resume(const Name& group);
  FleetOrders orders_for(const std::vector<std::string>& groups);

 private:
  template <class R>
  typename R::Answer ask(const R& request) {
    return call(request).template get<typename R::Answer>();
  }
  Reply call(const Request& request);
  std::vector<nodelock::Note> notes(const std::string& topic);

  Client client_;
};

}  // namespace nodelock::reboot
