// What the simulated clients ask for.
#pragma once

#include <array>
#include <deque>
#include <string>

#include "agent/server/backend.h"
#include "tests/sim/seeds.h"

namespace nodelock::sim {

constexpr std::array<const char*, 3> lock_names{"a", "b", "c"};

class Workload {
 public:
  explicit Workload(Dice& dice) : dice_(dice) {}

  /// A valid request from one of eight clients of three uids. The ticket is left to the caller.
  agent::Submission next();
  /// Learns tokens to use later, long after their holds have ended too.
  void notice(const Result& result);

 private:
  Acquire acquire(std::string name, std::string owner);
  Millis span();

  Dice& dice_;
  std::deque<HoldInfo> seen_;
  std::optional<Resume> resume_;
};

/// A line for the trace.
std::string describe(const Request& request);
std::string describe(const Result& result);

}  // namespace nodelock::sim
