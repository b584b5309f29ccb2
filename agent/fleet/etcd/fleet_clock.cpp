#include "agent/fleet/etcd/fleet_clock.h"

namespace nodelock::fleet {
namespace {

/// A Date has whole seconds. Probes that fall on each seventh of a second narrow that down.
constexpr Micros sharp_period = Micros{1s} / 7;
constexpr Micros fresh_period = 1s + sharp_period;
/// An idle agent only keeps track of who the members are.
constexpr Micros idle_period = 30s;

/// While the time is in use, the estimate is not lowered, so that no time left is seen to grow.
constexpr Micros in_use = 10s;
constexpr Micros most_ahead = 1400ms;

}  // namespace

std::optional<FleetTime> FleetClock::read(BootTime now) {
  const auto agreed = cluster_.time(now);
  if (!agreed) return std::nullopt;
  const bool recent = read_at_ && now - *read_at_ < in_use;
  offset_ =
      std::max(agreed->high, recent ? std::min(offset_, agreed->low + most_ahead) : agreed->high);
  read_at_ = now;
  return FleetTime{core::Instant{now.time_since_epoch() + offset_},
                   std::max(offset_ - agreed->low, 0us) + allowed_skew};
}

BootTime FleetClock::probe(TimePrecision precision, BootTime now) {
  if (precision == TimePrecision::none && !cluster_.current().empty())
    return probe_one(cluster_.current(), idle_period, now);
  const Micros period = precision == TimePrecision::none    ? idle_period
                        : precision == TimePrecision::sharp ? sharp_period
                                                            : fresh_period;
  BootTime next = BootTime::max();
  for (const std::string& url : cluster_.urls()) next = std::min(next, probe_one(url, period, now));
  return next;
}

BootTime FleetClock::probe_one(const std::string& url, Micros period, BootTime now) {
  Probe& probe = probes_[url];
  if (probe.call) return BootTime::max();
  if (std::exchange(probe.failed, false)) probe.back_off.failed(now);
  // Any reply tells the time, but only a probe tells who the members are.
  const BootTime last =
      period == idle_period ? probe.sent : std::max(probe.sent, cluster_.heard_at(url));
  const bool retries = probe.back_off.next_try() > probe.sent && period != idle_period;
  const BootTime due = retries ? probe.back_off.next_try() : last + period;
  if (now < due) return due;

  probe.sent = now;
  const bool lists = !cluster_.hides_members();
  const auto on_reply = [this, &probe, lists](const kv::Reply& reply) {
    probe.failed = reply.fault.has_value();
    if (!probe.failed) probe.back_off.succeeded();
    if (lists && reply.is_refusal() && reply.fault->code == Code::denied) {
      cluster_.do_without_member_list();
      probe.sent = BootTime{-1h};
    }
  };
  kv::Query query = kv::ListMembers{};
  if (!lists) query = kv::Read{{{any_key_}}};
  probe.call = link_.start(std::move(query), on_reply, {url, true});
  return BootTime::max();
}

}  // namespace nodelock::fleet
