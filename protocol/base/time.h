// The kinds of time. They are distinct types, so mixing them does not compile.
#pragma once

#include <chrono>

namespace nodelock {

using namespace std::chrono_literals;

using Millis = std::chrono::milliseconds;
using Micros = std::chrono::microseconds;

struct BootClock {};
struct WallClock {};

/// A reading of CLOCK_BOOTTIME: never stepped, counts suspend, starts again at each boot.
using BootTime = std::chrono::time_point<BootClock, Micros>;
/// UTC since 1970, as the machine believes it.
using WallTime = std::chrono::time_point<WallClock, Micros>;

/// Rounds down, so that a time left is never overstated.
constexpr Millis to_millis(Micros span) { return std::chrono::floor<Millis>(span); }

}  // namespace nodelock
