// All of one process's business with its two agents.
#pragma once

#include "cli/reboot/driver/fleet_line.h"
#include "cli/reboot/driver/locks.h"

namespace nodelock::reboot {

struct Agents {
  Locks locks;
  FleetLine fleet;

  /// Whoever waits must call step() when one of the descriptors is ready, or at wake_at().
  void step() {
    locks.step();
    fleet.step();
  }
  BootTime wake_at() const { return std::min(locks.wake_at(), fleet.wake_at()); }
  std::vector<int> descriptors() const {
    std::vector<int> all = locks.descriptors();
    for (const int fd : fleet.descriptors()) all.push_back(fd);
    return all;
  }
};

}  // namespace nodelock::reboot
