#pragma once

#include "tests/scenarios/scene.h"

namespace nodelock::sim {

/// A rule of nodelock-reboot(8), and what shows it. `other` is a second node.
struct Scenario {
  const char* rule;
  void (*play)(Scene& node, Scene& other);
};

std::vector<Scenario> about_conditions();
std::vector<Scenario> about_attempts();
std::vector<Scenario> about_fleets();
std::vector<Scenario> about_service();
std::vector<Scenario> about_last_moments();

}  // namespace nodelock::sim
