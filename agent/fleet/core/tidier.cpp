#include "agent/fleet/core/tidier.h"

namespace nodelock::fleet {
namespace {

/// Past this many locks, the next sweep finds the rest.
constexpr std::size_t most_planned = 100'000;

}  // namespace

void Tidier::plan(const std::string& name, BootTime at) {
  if (const auto earlier = by_name_.extract(name)) by_time_.erase({earlier.mapped(), name});
  if (at == BootTime::max() || by_name_.size() >= most_planned) return;
  by_name_.emplace(name, at);
  by_time_.emplace(at, name);
}

std::optional<std::string> Tidier::take_due(BootTime now) {
  if (next_due() > now) return std::nullopt;
  std::string name = by_time_.begin()->second;
  plan(name, BootTime::max());
  return name;
}

bool Tidier::take_sweep(BootTime now) {
  if (sweep_at_ && now < *sweep_at_) return false;
  const bool is_start = !sweep_at_;
  const Micros period = is_start ? std::min<Micros>(keep_ended_, 5min) : 24h;
  // The seed keeps the agents of a fleet from sweeping together.
  sweep_at_ = now + period / 2 + Micros(seed_ % period.count());
  return !is_start;
}

}  // namespace nodelock::fleet
