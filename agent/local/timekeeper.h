// Keeps lock time going at the pace of the boot clock, across steps, restarts and reboots.
#pragma once

#include <optional>
#include <string>

#include "agent/core/view.h"
#include "agent/local/host.h"
#include "agent/local/store/anchor.h"

namespace nodelock::local {

class Timekeeper {
 public:
  /// Works out how much time has passed since `stored`, if there is one.
  Timekeeper(const std::optional<Anchor>& stored, Host& host);

  /// Moves on to `clocks`. Returns by how much the wall clock was stepped, if it was.
  std::optional<Micros> advance(ClockReading clocks);

  core::Moment moment() const { return {booted_ + boot_.time_since_epoch(), offset_}; }
  Anchor anchor() const { return {boot_id_, boot_, moment().wall(moment().now), offset_}; }
  BootTime boot_time(core::Instant at) const { return BootTime{at - booted_}; }
  /// Returns when this boot began.
  core::Instant booted() const { return booted_; }

 private:
  std::string boot_id_;
  BootTime boot_;
  core::Instant booted_;
  Micros offset_{};
};

}  // namespace nodelock::local
