#include "agent/fleet/time/agreement.h"

#include <doctest/doctest.h>

namespace nodelock::fleet {
namespace {

/// Each member has just said that it is so far ahead, to the second.
std::optional<Reading> agreed(const std::vector<Micros>& offsets, std::size_t voters,
                              Micros age = 0s) {
  std::vector<Reading> readings;
  readings.reserve(offsets.size());
  for (const Micros offset : offsets) readings.push_back({offset, offset + 1s, BootTime{}});
  return agree(readings, voters, BootTime{age});
}

TEST_CASE("time is what a majority of the members agree on") {
  struct Case {
    std::vector<Micros> offsets;
    std::size_t voters;
    std::optional<std::pair<Micros, Micros>> bounds;
  };
  const std::vector<Case> cases{{{5s}, 1, {{5s, 6s}}},
                                {{0s, 0s, 0s}, 3, {{0s, 1s}}},
                                {{-2h, 0s, 0s}, 3, {{0s, 1s}}},
                                {{0s, 2h, 1s}, 3, {{1s, 2s}}},
                                {{0s, 1s}, 3, {{0s, 2s}}},
                                {{2h, 0s, 15min}, 3, {}},
                                {{0s, 3s, 6s}, 3, {}},
                                {{0s, 1h}, 3, {}},
                                {{0s}, 3, {}},
                                {{0s, 0s, 1h, 1h, 2h}, 5, {}},
                                {{0s, 0s, 1h, 1h}, 4, {}},
                                {{}, 0, {}}};
  for (const auto& [offsets, voters, bounds] : cases) {
    const auto time = agreed(offsets, voters);
    CHECK((time ? std::optional(std::pair(time->low, time->high)) : std::nullopt) == bounds);
  }
}

TEST_CASE("a reading widens by the fastest slew as it ages, and is then dropped") {
  CHECK(agreed({0s}, 1, 1s)->low == -200ms);
  CHECK(agreed({0s}, 1, 1s)->high == 1200ms);
  CHECK(!agreed({0s}, 1, longest_reading + 1us));
}

}  // namespace
}  // namespace nodelock::fleet
