#pragma once

#include <string>

#include "protocol/base/time.h"

namespace nodelock::local {

/// The three clocks at one moment. Lock time was `wall` less `offset`.
struct Anchor {
  std::string boot_id;
  BootTime boot;
  WallTime wall;
  Micros offset{};
};

}  // namespace nodelock::local
