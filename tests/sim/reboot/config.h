// One version of a simulated node's config file.
#pragma once

#include "tests/sim/machine/fake_machine.h"

namespace nodelock::sim {

/// A window opens at midnight, and again after each cycle.
constexpr Micros window_cycle = 3h;
constexpr Micros window_length = 2h;
constexpr std::size_t hooks_in_a_folder = 2;

struct Config {
  reboot::Settings settings;
  bool has_windows = false;
  bool frozen = false;
  bool bad = false;
};

}  // namespace nodelock::sim
