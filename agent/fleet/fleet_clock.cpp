#include "agent/fleet/fleet_clock.h"

#include <algorithm>

#include "protocol/base/text.h"
#include "protocol/os/system.h"

namespace nodelock::fleet {
namespace {

// The header has whole seconds. Probes that fall on each seventh of a second narrow that down.
constexpr int phases = 7;
constexpr Micros phase_step = Micros{1s} / phases;
constexpr Micros probe_period = 10s + phase_step;
constexpr Micros probe_retry = 500ms;

constexpr std::int64_t drift_parts = 2000;  // 500 ppm, the most that NTP will correct
constexpr Micros longest_memory = 10min;
/// Members that leave more doubt than this do not agree.
constexpr Micros widest = 2500ms;
/// The estimate is not lowered for less, so that times left do not jitter.
constexpr Micros least_correction = 250ms;

}  // namespace

FleetClock::Bounds FleetClock::Bounds::aged(BootTime now) const {
  const Micros drift = (now - at) / drift_parts;
  return {low - drift, high + drift, now};
}

FleetClock::FleetClock(Etcd& etcd) : etcd_(etcd) {
  for (const std::string& url : etcd.urls()) probes_[url];
}

void FleetClock::poll() {
  for (auto& [url, probe] : probes_) {
    if (const auto answer = probe.call ? probe.call->take() : std::nullopt) {
      const Call& transfer = *probe.call;
      probe.answers = answer->error ? 0 : probe.answers + 1;
      probe.due = transfer.started() + (answer->error            ? probe_retry
                                        : probe.answers < phases ? phase_step
                                                                 : probe_period);
      probe.tried = true;
      warm_ = warm_ || probe.answers >= phases;
      if (!answer->error) learn(*answer, transfer);
      probe.call.reset();
    }
    if (!probe.call && boot_now() >= probe.due && etcd_.ready())
      probe.call = etcd_.call_at(url, gateway::list_members());
  }
  reach_other_members();
}

void FleetClock::learn(const gateway::Answer& answer, const Call& transfer) {
  const auto date = transfer.date();
  if (!date || answer.voters.empty()) return;
  voters_ = answer.voters;
  Bounds fresh{date->time_since_epoch() - transfer.ended().time_since_epoch(),
               date->time_since_epoch() + 1s - transfer.started().time_since_epoch(),
               transfer.ended()};
  if (const auto known = bounds_.find(answer.member_id); known != bounds_.end()) {
    const Bounds old = known->second.aged(fresh.at);
    // Unless they contradict each other: then that clock was stepped.
    if (old.low <= fresh.high && fresh.low <= old.high) {
      fresh = {std::max(old.low, fresh.low), std::min(old.high, fresh.high), fresh.at};
    }
  }
  bounds_[answer.member_id] = fresh;
}

/// When the given endpoints are not a majority, the rest are asked where they say they are.
void FleetClock::reach_other_members() {
  if (bounds_.size() >= voters_.size() || etcd_.urls().size() >= voters_.size() ||
      std::any_of(probes_.begin(), probes_.end(),
                  [](const auto& entry) { return !entry.second.tried; })) {
    return;
  }
  const std::string& given = etcd_.urls().front();
  const std::string scheme = given.substr(0, given.find(':') + 1);
  for (const gateway::Member& member : voters_) {
    if (bounds_.contains(member.id)) continue;
    for (const std::string& url : member.urls) {
      if (url.starts_with(scheme)) probes_[url];
    }
  }
}

std::optional<BootTime> FleetClock::wake_at() const {
  std::optional<BootTime> first;
  for (const auto& [url, probe] : probes_) {
    if (!probe.call && etcd_.ready()) first = std::min(first.value_or(probe.due), probe.due);
  }
  return first;
}

std::optional<FleetTime> FleetClock::read() {
  const BootTime now = boot_now();
  std::vector<Micros> lows;
  std::vector<Micros> highs;
  for (const gateway::Member& member : voters_) {
    const auto known = bounds_.find(member.id);
    if (known == bounds_.end() || now - known->second.at > longest_memory) continue;
    const Bounds bounds = known->second.aged(now);
    lows.push_back(bounds.low);
    highs.push_back(bounds.high);
  }
  const std::size_t majority = voters_.size() / 2 + 1;
  if (!warm_ || lows.size() < majority) return std::nullopt;
  std::sort(lows.rbegin(), lows.rend());
  std::sort(highs.begin(), highs.end());
  const Micros low = lows[majority - 1];
  const Micros high = highs[majority - 1];
  if (high - low > widest) return std::nullopt;

  const Micros offset =
      offset_ && *offset_ >= high && *offset_ < high + least_correction ? *offset_ : high;
  offset_ = offset;
  return FleetTime{core::Instant{now.time_since_epoch() + offset},
                   std::max(offset - low, 0us) + allowed_skew, offset};
}

std::string FleetClock::trouble() const {
  if (voters_.empty()) return etcd_.trouble();
  return format("no majority of its {} members is known to agree on the time ({} have been heard)",
                voters_.size(), bounds_.size());
}

}  // namespace nodelock::fleet
