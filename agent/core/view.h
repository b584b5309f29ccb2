// How a record is shown at one moment: as results, and as errors that say why.
#pragma once

#include <string>

#include "agent/core/lock.h"

namespace nodelock::core {

struct Moment {
  Instant now;
  Micros wall_offset{};  ///< the wall clock, less `now`

  WallTime wall(Instant at) const { return WallTime{at.time_since_epoch() + wall_offset}; }
};

struct View {
  const std::string& name;
  const Lock& lock;
  Moment moment;
  bool fleet = false;

  static constexpr std::size_t most_counted = 100;  ///< of the waiters ahead of a caller

  HoldInfo info(const Hold& hold) const;
  HaltInfo info(const Halt& halt) const;
  WaiterInfo info(const Waiter& waiter) const;
  // These show at most a page of holds and a page of waiters.
  LockStatus status() const;
  LockStatus status_of(const Hold& hold) const;

  /// `ahead` waiters come before the caller.
  Error busy(std::size_t ahead) const;
  Error halted() const;
  Error releasing(const Hold& hold) const;
  /// `ending` is how the hold that was meant ended, if that is still known.
  Error not_held(const Selector& which, const Change* ending) const;
};

}  // namespace nodelock::core
