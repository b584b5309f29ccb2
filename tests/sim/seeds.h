// What the simulations share: seeded choices, and the program that runs or replays seeds.
#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <random>
#include <stdexcept>
#include <string>

#include "protocol/base/time.h"

namespace nodelock::sim {

/// A broken promise.
struct Violation : std::runtime_error {
  using runtime_error::runtime_error;
};

/// The standard distributions differ between libraries; these replay anywhere.
class Dice {
 public:
  explicit Dice(std::uint64_t seed) : engine(seed) {}
  std::int64_t below(std::int64_t bound) {
    return static_cast<std::int64_t>(engine() % static_cast<std::uint64_t>(bound));
  }
  bool one_in(std::int64_t n) { return below(n) == 0; }
  Millis between(Millis least, Millis most) {
    return least + Millis(below((most - least).count() + 1));
  }
  template <class Items>
  auto& among(Items& items) {
    return *std::next(std::begin(items), below(std::ssize(items)));
  }

  std::mt19937_64 engine;
};

/// How often each kind of thing happened, so that a test can tell that it did.
using Tally = std::map<std::string, std::int64_t>;

struct Run {
  std::uint64_t seed = 1;
  std::int64_t steps = 5000;
  std::function<void(const std::string&)> trace;  ///< empty unless a trace is wanted
};

/// What a run of at least so many steps must have counted. A simulation that no longer reaches a
/// case would otherwise pass without checking it.
struct Coverage {
  std::int64_t steps = 0;
  std::vector<std::string> kinds;
};

/// The main() of a simulation. `simulate` throws Violation.
int run_seeds(int argc, char** argv, const std::string& description,
              const std::function<Tally(const Run&)>& simulate, const Coverage& coverage = {});

}  // namespace nodelock::sim
