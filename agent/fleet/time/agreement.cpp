#include "agent/fleet/time/agreement.h"

#include <algorithm>

#include "protocol/base/limits.h"

namespace nodelock::fleet {
namespace {

/// A wider reading is not used, since it could seem to agree with a wrong clock.
constexpr Micros widest = 3500ms;

Micros drift_in(Micros span) { return span / limits::fleet_drift_parts; }

}  // namespace

Reading Reading::of(WallTime date, BootTime sent, BootTime received) {
  const Micros trip = received - sent;
  const Micros low = date.time_since_epoch() - received.time_since_epoch();
  return {low, low + 1s + trip + drift_in(trip), received};
}

Reading Reading::aged(BootTime now) const {
  return {low - drift_in(now - at), high + drift_in(now - at), now};
}

Reading Reading::given(const Reading& earlier) const {
  const Reading old = earlier.aged(at);
  // If the two contradict each other, that clock was stepped.
  if (old.low > high || low > old.high) return *this;
  return {std::max(old.low, low), std::min(old.high, high), at};
}

bool is_usable(const Reading& reading, BootTime now) {
  const Reading aged = reading.aged(now);
  return now - reading.at <= longest_reading && aged.high - aged.low <= widest;
}

std::optional<Reading> agree(const std::vector<Reading>& readings, std::size_t voters,
                             BootTime now) {
  std::vector<Reading> usable;
  for (const Reading& reading : readings) {
    if (is_usable(reading, now)) usable.push_back(reading.aged(now));
  }
  // If some intervals all overlap, they do so at the start of one of them.
  const auto overlapping = [&](const Reading& one) {
    return static_cast<std::size_t>(
        std::count_if(usable.begin(), usable.end(), [&](const Reading& other) {
          return other.low <= one.low && one.low <= other.high + allowed_skew;
        }));
  };
  const std::size_t majority = voters / 2 + 1;
  if (std::none_of(usable.begin(), usable.end(),
                   [&](const Reading& one) { return overlapping(one) >= majority; })) {
    return std::nullopt;
  }

  std::sort(usable.begin(), usable.end(),
            [](const auto& a, const auto& b) { return a.low > b.low; });
  const Micros low = usable[majority - 1].low;
  std::sort(usable.begin(), usable.end(),
            [](const auto& a, const auto& b) { return a.high < b.high; });
  return Reading{low, usable[majority - 1].high, now};
}

}  // namespace nodelock::fleet
