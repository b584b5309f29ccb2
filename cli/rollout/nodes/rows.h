// What the nodes report to the fleet: a row for each node, and its last attempts.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "cli/rollout/nodes/groups.h"
#include "cli/rollout/nodes/past_attempt.h"
#include "cli/rollout/nodes/states.h"
#include "protocol/base/text.h"

namespace nodelock::rollout {

constexpr const char* fleetlock_owner = "fleetlock";

/// A node is out of service from the start of its drain until it is healthy and through its soak.
struct Absence {
  std::string owner;               ///< empty after a boot that the coordinator did not make
  std::vector<std::string> slots;  ///< the locks that it has taken, whatever its groups are now
  WallTime since;
  std::string reason;
  std::string by;
  std::string action;
  std::vector<std::string> requests;  ///< the ids of those that it answers
  std::optional<WallTime> maintenance_until;

  bool operator==(const Absence&) const = default;
};

/// A request that a node has seen, and keeps until it is done or cancelled.
struct KeptRequest {
  std::string id;
  std::string action;

  bool operator==(const KeptRequest&) const = default;
};

/// How far a node's history has been posted.
struct HistoryMark {
  std::int64_t number = 0;
  std::int64_t count = 0;

  auto operator<=>(const HistoryMark&) const = default;
};

/// An order to the nodes of a group to look at their sentinels. A later one has a higher serial.
struct Look {
  std::string group;  ///< empty if the order was given on the node itself
  std::int64_t serial = 0;

  bool operator==(const Look&) const = default;
};

void fields(Is<Look> auto& m, auto&& field) {
  field("group", m.group);
  field("serial", m.serial);
}

/// Returns the serial for `group`, or 0.
inline std::int64_t serial_for(const std::vector<Look>& looks, const std::string& group) {
  for (const Look& look : looks) {
    if (look.group == group) return look.serial;
  }
  return 0;
}

/// What can be asked of a coordinator.
struct Abilities {
  std::string handle;  ///< by which requests name it
  std::string boot;    ///< changes with each boot
  bool looks = false;  ///< it is a service, and so looks at its sentinel when it is asked to
  bool accepts_requests = false;
  std::vector<std::string> actions;
  std::string key;  ///< of the node that the handle belongs to; see Identity

  bool operator==(const Abilities&) const = default;
};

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
  std::string owner;  ///< of its slots, from its last step before the reboot until it is healthy
  bool fleetlock = false;
  std::optional<std::string> hook;  ///< that is running, such as pre-reboot.d/20-drain
  std::optional<WallTime> hook_since;

  std::optional<Abilities> abilities;  ///< a FleetLock node has none
  std::optional<Absence> absence;
  std::optional<WallTime> booted;
  std::optional<WallTime> needed_since;
  std::optional<WallTime> turn_at;  ///< from then on, it expects to lack nothing but a slot
  bool needs_person = false;        ///< it is deferred, and that will not pass by itself
  bool not_checked = false;         ///< nothing could check it after its last work
  std::vector<std::string> limits;  ///< as they are set, in the order of `groups`
  std::vector<std::string> after;
  std::vector<Look> looked;
  bool goes_last = false;  ///< its last-if succeeds
  // Its own pause, its calendar and its min-interval allow no work before these times.
  std::optional<WallTime> earliest;
  std::optional<WallTime> earliest_for_now;  ///< for `request --now`

  // Outside an attempt.
  std::optional<Cause> down;  ///< why it is out of service
  std::optional<WallTime> down_since;
  Millis health_wait = 5min;
  /// Rises each time the node is well again, which ends an excuse.
  std::int64_t spell = 0;

  // The orders that name it.
  std::vector<KeptRequest> kept;
  std::vector<std::string> met;     ///< it has carried them out, and is healthy after
  std::vector<std::string> failed;  ///< their action has failed
  std::vector<std::string> cancelled;
  HistoryMark history;

  bool is_unreadable = false;  ///< this is not stored

  std::string lock_of(const std::string& group) const { return lock + '/' + group; }
  /// A row that cannot be read may be that of any group.
  bool is_in(const std::string& group) const { return is_unreadable || has(groups, group); }
  bool keeps(const std::string& id) const {
    return std::ranges::count(kept, id, &KeptRequest::id) > 0;
  }
  bool is_well() const { return !absence && owner.empty() && !down && state != NodeState::failed; }
  bool can_look() const { return abilities && abilities->looks; }
  bool operator==(const Row&) const = default;
};

struct PostedRow {
  std::string id;
  std::string part;
  Row row;
  Millis age{};
  bool silent = false;
  Millis silent_for{};  ///< since a reader first found it silent
  bool can_fall_silent = false;
  bool is_of_a_node = false;  ///< Kubernetes deletes it with its Node

  // A Picture fills these in.
  std::optional<Millis> hold_left;  ///< of the first to end of the holds that the row names
  std::vector<std::string> held;    ///< the locks on which the node has a hold
};

struct NodeAttempt {
  std::optional<std::string> node;
  std::vector<std::string> groups;
  PastAttempt attempt;
};

}  // namespace nodelock::rollout
