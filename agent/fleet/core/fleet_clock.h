// Asks the members for the time when it is needed, and now and then for who they are.
#pragma once

#include "agent/core/lock.h"
#include "agent/fleet/core/back_off.h"
#include "agent/fleet/core/link.h"

namespace nodelock::fleet {

struct FleetTime {
  core::Instant now;     ///< the latest that it can be
  Micros uncertainty{};  ///< how much earlier it may be, by the slowest clock that is right
};

/// How fresh the time has to be kept.
enum class Attention : std::uint8_t {
  none,
  fresh,  ///< read() is to give a result
  sharp,  ///< a deadline is about to pass, so the uncertainty is to be small
};

class FleetClock {
 public:
  FleetClock(Cluster& cluster, Link& link) : cluster_(cluster), link_(link) {}

  /// Nothing while no majority is known to agree.
  std::optional<FleetTime> read(BootTime now);
  /// Starts the probes that are due. Returns when the next one is.
  BootTime probe(Attention attention, BootTime now);

 private:
  struct Probe {
    Call call;
    BackOff back_off{2s};
    bool failed = false;
    BootTime sent{-1h};
  };

  BootTime probe_one(const std::string& url, Micros period, BootTime now);

  Cluster& cluster_;
  Link& link_;
  std::map<std::string, Probe> probes_;
  Micros offset_{};
  std::optional<BootTime> read_at_;
};

}  // namespace nodelock::fleet
