// Whether a node is in service. The count of a group, `after`, the waits and the table all ask
// here.
#pragma once

#include "cli/rollout/orders/orders.h"

namespace nodelock::rollout {

enum class Standing : std::uint8_t {
  in_service,
  at_work,  ///< from its drain until it is healthy and through its soak
  down,     ///< it fails its checks, or its service has been stopped
  maintenance,
  lost,  ///< its hold has ended before it was healthy, or its row is silent or cannot be read
  excused,
  by_hand,  ///< only in the table: a slot that a person has taken, which is no node
};

/// A node is in service only if a fresh row says so.
Standing standing_of(const PostedRow& posted, const Orders& orders, WallTime now);

/// Returns whether the node's hold has ended before it came back healthy.
bool is_overdue(const PostedRow& posted);

/// Says how to go on without a node.
std::string advice_about(const std::string& node);

}  // namespace nodelock::rollout
