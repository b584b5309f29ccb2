#include "agent/fleet/kubernetes/two_clocks.h"

namespace nodelock::fleet::kube {

std::optional<Reading> TwoClocks::fresh(BootTime now) const {
  return server_ && is_usable(*server_, now) ? std::optional(server_->aged(now)) : std::nullopt;
}

std::optional<core::Instant> TwoClocks::least_if_different(BootTime now) const {
  const auto server = fresh(now);
  if (!server || (own_offset_ >= server_->low - allowed_difference &&
                  own_offset_ <= server_->high + allowed_difference))
    return std::nullopt;
  return core::Instant{now.time_since_epoch() + std::min(server->low, own_offset_) -
                       allowed_difference};
}

std::optional<FleetTime> TwoClocks::read(BootTime now) {
  // While the time is in use, the estimate is not lowered, so that no time left is seen to grow.
  constexpr Micros in_use = 10s;
  constexpr Micros most_ahead = 1400ms;
  const auto server = fresh(now);
  if (!server || least_if_different(now)) return std::nullopt;
  const Micros latest = std::max(server->high, own_offset_);
  const Micros earliest = std::min(server->low, own_offset_);
  const bool is_recent = read_at_ && now - *read_at_ < in_use;
  offset_ = std::max(latest, is_recent ? std::min(offset_, earliest + most_ahead) : latest);
  read_at_ = now;
  return FleetTime{core::Instant{now.time_since_epoch() + offset_},
                   offset_ - earliest + allowed_difference};
}

}  // namespace nodelock::fleet::kube
