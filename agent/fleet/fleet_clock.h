// The fleet's time: what a majority of etcd's members say. This node's wall clock plays no part.
//
// Each answer's Date header bounds that member's clock against this node's boot clock. `now` is a
// time that a majority has not passed yet, and `now - doubt` one that a majority has passed, less
// the skew that is allowed. Any two majorities share a member, so a deadline that one node set from
// `now` cannot look reached to another node early.
#pragma once

#include <map>
#include <memory>
#include <optional>
#include <string>

#include "agent/core/lock.h"
#include "agent/fleet/etcd/etcd.h"

namespace nodelock::fleet {

/// How far apart the clocks of the members that are right may be.
constexpr Micros allowed_skew = 1s;

struct FleetTime {
  core::Instant now;
  Micros doubt{};
  Micros offset{};  ///< `now`, less the boot clock

  BootTime boot_time(core::Instant at) const { return BootTime{at.time_since_epoch() - offset}; }
};

class FleetClock {
 public:
  explicit FleetClock(Etcd& etcd);

  void poll();
  std::optional<BootTime> wake_at() const;

  /// Nothing while no majority is known to agree.
  std::optional<FleetTime> read();
  /// Why read() gives nothing.
  std::string trouble() const;

 private:
  /// A member's clock, less the boot clock, lay between these at the time `at`.
  struct Bounds {
    Micros low{};
    Micros high{};
    BootTime at;

    Bounds aged(BootTime now) const;
  };

  struct Probe {
    std::unique_ptr<Call> call;
    BootTime due;
    int answers = 0;
    bool tried = false;
  };

  void learn(const gateway::Answer& answer, const Call& transfer);
  void reach_other_members();

  Etcd& etcd_;
  std::map<std::string, Probe> probes_;   ///< by URL
  std::map<std::string, Bounds> bounds_;  ///< by member
  std::vector<gateway::Member> voters_;
  std::optional<Micros> offset_;
  bool warm_ = false;
};

}  // namespace nodelock::fleet
