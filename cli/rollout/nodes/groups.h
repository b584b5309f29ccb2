// The groups of a roll-out, and the terms on which a node takes their slots.
#pragma once

#include <algorithm>
#include <string>
#include <vector>

#include "cli/rollout/calendar/calendar.h"
#include "protocol/base/messages.h"

namespace nodelock::rollout {

/// The nodes that share the slots of one fleet lock.
struct Group {
  std::string name;
  std::int64_t slots = 1;
  bool is_share = false;  ///< `slots` is a percentage of the group's nodes

  std::int64_t limit_among(std::int64_t nodes) const {
    return is_share ? std::max<std::int64_t>(nodes * slots / 100, 1) : slots;
  }
  std::string limit_text() const { return std::to_string(slots) + (is_share ? "%" : ""); }
  bool operator==(const Group&) const = default;
};

/// What a node that does not come back does to its groups.
enum class OnLoss : std::uint8_t { free, halt, keep };

constexpr auto names_of(OnLoss) { return words("free", "halt", "keep"); }

/// The settings that nodelock-reboot and nodelock-fleetlock have in common.
struct SlotSettings {
  std::string fleet_socket;
  Calendar calendar;
  std::string zone_name = "UTC";
  std::string lock = "reboot";
  Millis lock_ttl = 1h;
  Millis release_delay{};
  OnLoss on_expiry = OnLoss::keep;
  std::vector<Group> groups;  ///< empty without --fleet; the first is that of --group

  bool fleet() const { return !groups.empty(); }
  /// Under `keep`, the hold ends as any other does, and only the node's row goes on counting.
  OnExpiry expiry_of_holds() const {
    return on_expiry == OnLoss::halt ? OnExpiry::halt : OnExpiry::free;
  }
  std::vector<std::string> group_names() const {
    std::vector<std::string> names;
    names.reserve(groups.size());
    for (const Group& group : groups) names.push_back(group.name);
    return names;
  }
  /// The name of a group's lock in the fleet.
  std::string lock_of(const std::string& group) const { return lock + '/' + group; }
};

}  // namespace nodelock::rollout
