#include "agent/fleet/etcd/etcd_store.h"

namespace nodelock::fleet {
namespace {

constexpr Micros warning_pause = 10s;

}  // namespace

EtcdStore::EtcdStore(const EtcdSettings& settings)
    : etcd_(settings),
      challenge_(etcd_.link, etcd_.now, etcd_.keys.challenge(settings.node.id),
                 settings.node.agent),
      tokens_(etcd_.keys.next_token(), settings.first_token) {}

template <class Query>
void EtcdStore::start(const store::Outbound& outbound, const Query& query) {
  const auto done = [this, channel = outbound.channel](store::Reply reply) {
    replies_.emplace_back(channel, std::move(reply));
  };
  if constexpr (requires(NoteCall& call) { call.start(query); }) {
    note_calls_.try_emplace(outbound.channel, etcd_, outbound.urgent, done)
        .first->second.start(query);
  } else {
    const auto on_reply = [=, this](const kv::Reply& reply) { done(reply_to(query, reply)); };
    open_[outbound.channel] =
        etcd_.link.start(query_for(query), on_reply, {.urgent = outbound.urgent});
  }
}

void EtcdStore::send(const store::Outbound& outbound, BootTime now) {
  etcd_.now = now;
  const store::Channel& channel = outbound.channel;
  open_.erase(channel);
  note_calls_.erase(channel);
  std::erase_if(replies_, [&](const auto& reply) { return reply.first == channel; });
  if (outbound.call) std::visit([&](const auto& query) { start(outbound, query); }, *outbound.call);
}

void EtcdStore::receive(CallId id, kv::Reply reply, BootTime now) {
  etcd_.now = now;
  const bool has_fault = reply.fault.has_value();
  const std::int64_t restores = etcd_.link.restores();
  etcd_.link.receive(id, std::move(reply), now);
  if (etcd_.link.restores() != restores) {
    challenge_.check.forget_finding();
    etcd_.settled_notes.clear();
    warnings_.emplace_back(
        "etcd has gone back to an earlier revision, as after a restore; see nodelock-fleetd(8)");
  }
  if (has_fault && now >= quiet_until_) {
    quiet_until_ = now + warning_pause;
    warnings_.push_back("etcd: " + etcd_.cluster.trouble());
  }
}

std::vector<std::pair<store::Channel, store::Reply>> EtcdStore::take_replies(BootTime now) {
  etcd_.now = now;
  for (const auto& [channel, reply] : replies_) {
    if (const auto call = open_.find(channel); call != open_.end() && !call->second)
      open_.erase(call);
  }
  std::erase_if(note_calls_, [](const auto& entry) { return !entry.second.is_open(); });
  return std::exchange(replies_, {});
}

store::Facts EtcdStore::facts(BootTime now) {
  store::Facts facts{etcd_.clock.read(now), tokens_.next(),   tokens_.fault(),
                     lease_.id(),           lease_.refusal(), challenge_.check.finding()};
  if (facts.duplicates) facts.duplicates->as_of = sequence_of(facts.duplicates->as_of);
  return facts;
}

BootTime EtcdStore::keep_up(const store::Needs& wanted, BootTime now) {
  etcd_.now = now;
  store::Needs needs = wanted;
  if (!replies_.empty()) needs.wake_by(now);
  const bool someone_asks = !note_calls_.empty() || !open_.empty();
  if (someone_asks && etcd_.link.is_stuck())
    needs.time = std::max(needs.time, TimePrecision::fresh);
  if (needs.duplicate_check) challenge_.check.ask();
  return std::min({needs.wake_at, challenge_.step(), lease_.keep(needs.queue, now),
                   etcd_.clock.probe(needs.time, now)});
}

std::vector<std::string> EtcdStore::take_warnings() {
  challenge_.check.warn(warnings_);
  return std::exchange(warnings_, {});
}

}  // namespace nodelock::fleet
