// The seam between the local backend and the machine: its clocks and its processes.
#pragma once

#include <string>
#include <vector>

#include "agent/core/lock.h"

namespace nodelock::local {

struct ClockReading {
  BootTime boot;
  WallTime wall;
  Micros spread{};  ///< how far apart the two may have been read
};

class Host {
 public:
  virtual ~Host() = default;

  virtual ClockReading read_clocks() = 0;
  virtual std::string boot_id() = 0;
  /// Returns when this boot began. That is later than 0 in a container, which has its host's clock.
  virtual BootTime boot_began() = 0;

  /// The running process that `caller` means by `pid`. Throws Failure(invalid).
  virtual core::Process find_process(const core::Caller& caller, std::int32_t pid) = 0;
  /// Returns true unless it has certainly ended.
  virtual bool is_running(core::Process process) = 0;
  /// Returns false if it has ended already. Throws Failure(limit) if it cannot be watched.
  virtual bool watch(core::Process process) = 0;
  virtual void unwatch(core::Process process) = 0;
  /// The watched processes that have ended since the last call.
  virtual std::vector<core::Process> take_exited() = 0;
};

}  // namespace nodelock::local
