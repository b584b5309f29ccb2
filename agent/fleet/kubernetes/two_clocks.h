// The fleet's time on Kubernetes: the API server's, with the node's own clock as a second witness.
#pragma once

#include "agent/fleet/time/agreement.h"
#include "agent/fleet/time/fleet_time.h"

namespace nodelock::fleet::kube {

constexpr Micros allowed_difference = 2s;

class TwoClocks {
 public:
  void hear(const Reading& reading) { server_ = server_ ? reading.given(*server_) : reading; }
  void set_own(WallTime wall, BootTime now) {
    own_offset_ = wall.time_since_epoch() - now.time_since_epoch();
  }

  /// The interval covers both clocks. Returns nullopt if they differ, or the server's is not fresh.
  std::optional<FleetTime> read(BootTime now);
  /// Returns the earlier of the two times, if they differ.
  std::optional<core::Instant> least_if_different(BootTime now) const;
  /// Returns the server's time as last heard, for what no promise rests on.
  WallTime rough(BootTime now) const {
    return WallTime{now.time_since_epoch() + (server_ ? server_->high : own_offset_)};
  }
  WallTime own(BootTime now) const { return WallTime{now.time_since_epoch() + own_offset_}; }
  BootTime heard_at() const { return server_ ? server_->at : BootTime{-1h}; }

 private:
  std::optional<Reading> fresh(BootTime now) const;

  std::optional<Reading> server_;
  Micros own_offset_{};
  Micros offset_{};
  std::optional<BootTime> read_at_;
};

}  // namespace nodelock::fleet::kube
