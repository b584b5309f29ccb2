#pragma once

#include <string>

#include "agent/core/lock.h"

namespace nodelock::local {

/// The three clocks at one moment. Lock time was `wall` less `offset`.
struct Anchor {
  std::string boot_id;
  BootTime boot;
  WallTime wall;
  Micros offset{};

  core::Instant lock_time() const { return core::Instant{wall.time_since_epoch() - offset}; }
};

}  // namespace nodelock::local
