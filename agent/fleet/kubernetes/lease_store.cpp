#include "agent/fleet/kubernetes/lease_store.h"

namespace nodelock::fleet::kube {

void LeaseStore::send(const store::Outbound& outbound, BootTime now) {
  shared_.now = now;
  const store::Channel& channel = outbound.channel;
  operations_.erase(channel);
  record_watches_.erase(channel);
  place_watches_.erase(channel);
  std::erase_if(replies_, [&](const auto& reply) { return reply.first == channel; });
  if (!outbound.call) return;
  std::visit(
      Overloaded{[&](const store::Watch& watch) {
                   if (!watch.place.empty()) {
                     place_watches_[channel] = 0;
                     return;
                   }
                   record_watches_.try_emplace(channel, shared_.link)
                       .first->second.start(Follow{empty_lock(watch.name, {}).name});
                 },
                 [&](const auto& call) { operations_[channel] = operation_for(shared_, call); }},
      *outbound.call);
}

void LeaseStore::receive(CallId id, Reply reply, BootTime now) {
  constexpr Micros warning_pause = 10s;
  const std::int64_t failures = shared_.link.failures();
  shared_.link.receive(id, std::move(reply), now);
  if (shared_.link.failures() == failures || now < quiet_until_) return;
  quiet_until_ = now + warning_pause;
  shared_.warnings.push_back("Kubernetes: " + shared_.link.trouble());
}

void LeaseStore::advance_watches() {
  for (auto& [channel, call] : record_watches_) {
    while (const auto event = call.take()) {
      const auto seen = shared_.locks.find(channel.name);
      // Only a read can put another object in order with the one that was seen.
      if (!event->is_good() || event->is_deletion || seen == shared_.locks.end() ||
          event->leases.at(0).uid != seen->second.lease.uid) {
        call.close();
        replies_.push_back({channel, {store::Outcome::unknown}});
        continue;
      }
      const Lease& lease = event->leases.at(0);
      replies_.push_back({channel, {.lock = stored_lock(seen->second, lease), .is_change = true}});
      // An open operation goes by what it has read itself.
      if (seen->second.as_of(lease) > seen->second.as_of(seen->second.lease) &&
          !operations_.contains({.name = channel.name}))
        seen->second.lease = lease;
    }
  }
  for (auto& [channel, told] : place_watches_) {
    if (std::exchange(told, shared_.bell.rings()) != shared_.bell.rings())
      replies_.push_back({channel, {.lock = {.as_of = told}}});
  }
}

store::Needs LeaseStore::advance_all(BootTime now) {
  shared_.now = now;
  store::Needs needs{shared_.bell.advance(now)};
  shared_.tokens.advance();
  std::erase_if(operations_, [&](const auto& entry) {
    const BootTime wake_at = entry.second->advance();
    if (entry.second->result) {
      replies_.emplace_back(entry.first, std::move(*entry.second->result));
    } else {
      needs.wake_by(wake_at);
    }
    return entry.second->result.has_value();
  });
  advance_watches();
  return needs;
}

std::vector<std::pair<store::Channel, store::Reply>> LeaseStore::take_replies(BootTime now) {
  advance_all(now);
  return std::exchange(replies_, {});
}

store::Facts LeaseStore::facts(BootTime now) {
  TwoClocks& clocks = shared_.link.clocks;
  return {.time = clocks.read(now),
          .next_token = next_token(),
          .queue_epoch = 1,
          .duplicates = shared_.bell.check.finding(),
          .least_time = clocks.least_if_different(now)};
}

BootTime LeaseStore::keep_up(const store::Needs& wanted, BootTime now) {
  if (wanted.duplicate_check) shared_.bell.check.ask();
  advance_all(now);
  // A swap may just have asked for its tokens, and may be told at once that it has lost them.
  store::Needs needs = advance_all(now);
  needs.add(wanted);
  if (!replies_.empty()) needs.wake_by(now);
  needs.wake_by(probe(needs.time));
  forget_idle_locks();
  shared_.bell.check.warn(shared_.warnings);
  const BootTime held_back = shared_.link.wake_at();
  return held_back > now ? std::min(needs.wake_at, held_back) : needs.wake_at;
}

/// A Date has whole seconds. Probes that fall on each seventh of a second narrow that down.
BootTime LeaseStore::probe(TimePrecision precision) {
  constexpr Micros seventh = Micros{1s} / 7;
  probe_.take();
  if (precision == TimePrecision::none || probe_.is_open()) return BootTime::max();
  // The reply to a read tells the time too.
  const bool has_time = shared_.link.clocks.read(shared_.now).has_value();
  if (precision == TimePrecision::fresh && !has_time && shared_.link.has_a_question_open())
    return BootTime::max();
  const BootTime due = std::max(probed_at_, shared_.link.clocks.heard_at()) +
                       (precision == TimePrecision::sharp ? seventh : 1s + seventh);
  if (shared_.now < due) return due;
  probed_at_ = shared_.now;
  probe_.start(Get{counter_name});
  return BootTime::max();
}

void LeaseStore::forget_idle_locks() {
  constexpr std::size_t most_idle = 64;
  if (shared_.locks.size() <=
      most_idle + operations_.size() + record_watches_.size() + place_watches_.size())
    return;
  std::erase_if(shared_.locks, [&](const auto& entry) {
    using Kind = store::Channel::Kind;
    return !operations_.contains({Kind::round, entry.first}) &&
           !record_watches_.contains({Kind::record_watch, entry.first}) &&
           !place_watches_.contains({Kind::place_watch, entry.first});
  });
}

}  // namespace nodelock::fleet::kube
