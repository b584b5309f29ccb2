// The orders that an admin gives to a whole fleet, or to one group.
#pragma once

#include <optional>
#include <string>

#include "protocol/base/messages.h"

namespace nodelock::rollout {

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

/// The orders to the whole fleet that concern this node.
struct FleetOrders {
  std::optional<Error> error;
  std::string pause;  ///< who has paused, and why; empty if nobody has
  Micros pause_left{};
  std::optional<Micros> resumed_ago;
};

}  // namespace nodelock::rollout
