// What the nodes report to the fleet: a row for each node, and its last attempts.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "cli/rollout/past_attempt.h"
#include "cli/rollout/states.h"

namespace nodelock::rollout {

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
  std::optional<std::string> hook;  ///< that is running, such as pre-reboot.d/20-drain
  std::optional<WallTime> hook_since;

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

}  // namespace nodelock::rollout
