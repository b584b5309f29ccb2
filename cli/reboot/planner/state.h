// What the coordinator remembers. Each part of the planner has its own share.
#pragma once

#include "cli/reboot/attempt/attempts.h"

namespace nodelock::reboot {

struct RunningHook {
  std::string path;
  Stamp since;

  bool operator==(const RunningHook&) const = default;
};

/// The process that last used the state folder as a coordinator.
struct CoordinatorProcess {
  std::string boot_id;
  std::int32_t pid = 0;
  std::int64_t start_ticks = 0;
  bool service = false;
  bool lacks_fleet = false;  ///< it has settings for a fleet, and no word on `fleet`

  bool operator==(const CoordinatorProcess&) const = default;
};

struct State {
  Needs needs;
  Conditions conditions;
  Attempts attempts;
  std::string obeyed_resume;  ///< the id of the last `resume` on this node that was carried out

  // For `status` and the row.
  NodeState standing = NodeState::idle;
  std::optional<WallTime> standing_since;
  std::optional<DatedText> last_pass;
  std::optional<RunningHook> running_hook;
  std::optional<CoordinatorProcess> coordinator;

  /// Returns the `resume` among this node's orders if it has not been carried out, or null.
  const Order* new_resume(const Orders& orders) const {
    const Order* resume = orders.last(OrderKind::resume);
    return resume != nullptr && resume->id != obeyed_resume ? resume : nullptr;
  }
  bool operator==(const State&) const = default;
};

}  // namespace nodelock::reboot
