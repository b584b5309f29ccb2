// Asks the members for the time when it is needed, and now and then for who they are.
#pragma once

#include "agent/fleet/etcd/link.h"
#include "agent/fleet/time/fleet_time.h"
#include "protocol/base/back_off.h"

namespace nodelock::fleet {

class FleetClock {
 public:
  /// If etcd hides its list of members, the probes read `any_key` instead.
  FleetClock(Cluster& cluster, Link& link, std::string any_key)
      : cluster_(cluster), link_(link), any_key_(std::move(any_key)) {}

  /// Returns nullopt while no majority is known to agree.
  std::optional<FleetTime> read(BootTime now);
  /// Starts the probes that are due. Returns when the next one is.
  BootTime probe(TimePrecision precision, BootTime now);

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
  std::string any_key_;
  std::map<std::string, Probe> probes_;
  Micros offset_{};
  std::optional<BootTime> read_at_;
};

}  // namespace nodelock::fleet
