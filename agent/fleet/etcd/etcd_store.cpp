#include "agent/fleet/etcd/etcd_store.h"

#include "agent/fleet/etcd/notes.h"

namespace nodelock::fleet {
namespace {

constexpr Micros warning_pause = 10s;

class Pinging final : public MultiCallRequest {
 public:
  explicit Pinging(EtcdParts& etcd) : MultiCallRequest(etcd) {
    ask(kv::Read{{{etcd.keys.next_token()}}}, Timing::with_time,
        [this](const kv::Reply&, FleetTime) { finish(Pong{NODELOCK_VERSION}); });
  }
};

class Measuring final : public MultiCallRequest {
 public:
  explicit Measuring(EtcdParts& etcd) : MultiCallRequest(etcd) {
    ask(kv::GetStatus{}, Timing::without_time, [this](const kv::Reply& reply, FleetTime) {
      finish(Stats{.storage_errors = etcd_.link.failures(),
                   .store_bytes = reply.database_bytes,
                   .store_quota_bytes = reply.quota_bytes});
    });
  }
};

}  // namespace

EtcdStore::EtcdStore(const EtcdSettings& settings)
    : etcd_(settings),
      duplicates_(etcd_.link, etcd_.now, etcd_.keys.challenge(settings.node.id),
                  settings.node.agent),
      tokens_(etcd_.keys.next_token(), settings.first_token) {}

template <class Query>
void EtcdStore::start(const store::Outbound& outbound, const Query& query) {
  const auto on_reply = [this, channel = outbound.channel, query](const kv::Reply& reply) {
    replies_.emplace_back(channel, reply_to(query, reply));
  };
  open_[outbound.channel] =
      etcd_.link.start(query_for(query), on_reply, {.urgent = outbound.urgent});
}

std::unique_ptr<MultiCallRequest> EtcdStore::serve(const store::Serve& call) {
  const Request& request = call.request;
  if (const auto* post = std::get_if<Post>(&request))
    return std::make_unique<Posting>(etcd_, call.uid, *post);
  if (const auto* unpost = std::get_if<Unpost>(&request))
    return std::make_unique<Unposting>(etcd_, *unpost);
  if (const auto* read = std::get_if<ReadNotes>(&request))
    return std::make_unique<NoteScan>(etcd_, *read);
  if (std::holds_alternative<GetStats>(request)) return std::make_unique<Measuring>(etcd_);
  return std::make_unique<Pinging>(etcd_);
}

void EtcdStore::send(const store::Outbound& outbound, BootTime now) {
  etcd_.now = now;
  const store::Channel& channel = outbound.channel;
  open_.erase(channel);
  if (channel.kind == store::Channel::Kind::request) served_.erase(channel.ticket);
  std::erase_if(replies_, [&](const auto& reply) { return reply.first == channel; });
  if (!outbound.call) return;
  std::visit(Overloaded{[&](const store::Serve& call) {
                          served_[channel.ticket] = {serve(call), outbound.urgent};
                        },
                        [&](const auto& query) { start(outbound, query); }},
             *outbound.call);
}

void EtcdStore::receive(CallId id, kv::Reply reply, BootTime now) {
  etcd_.now = now;
  const bool has_fault = reply.fault.has_value();
  const std::int64_t restores = etcd_.link.restores();
  etcd_.link.receive(id, std::move(reply), now);
  if (etcd_.link.restores() != restores) {
    duplicates_.forget_finding();
    etcd_.settled_notes.clear();
    warnings_.emplace_back(
        "etcd has gone back to an earlier revision, as after a restore; see nodelock-fleetd(8)");
  }
  if (has_fault && now >= quiet_until_) {
    quiet_until_ = now + warning_pause;
    warnings_.push_back("etcd: " + etcd_.cluster.trouble());
  }
}

store::Needs EtcdStore::advance_served() {
  store::Needs needs;
  std::erase_if(served_, [&](const auto& entry) {
    const auto& [ticket, served] = entry;
    needs.add(served.request->advance(served.urgent));
    const auto& result = served.request->result();
    if (result)
      replies_.push_back({{store::Channel::Kind::request, "", ticket}, {.answer = result}});
    return result.has_value();
  });
  return needs;
}

std::vector<std::pair<store::Channel, store::Reply>> EtcdStore::take_replies(BootTime now) {
  etcd_.now = now;
  for (const auto& [channel, reply] : replies_) {
    if (const auto call = open_.find(channel); call != open_.end() && !call->second)
      open_.erase(call);
  }
  advance_served();
  return std::exchange(replies_, {});
}

store::Facts EtcdStore::facts(BootTime now) {
  store::Facts facts{etcd_.clock.read(now), tokens_.next(),   tokens_.fault(),
                     lease_.id(),           lease_.refusal(), duplicates_.finding()};
  if (facts.duplicates) facts.duplicates->as_of = sequence_of(facts.duplicates->as_of);
  return facts;
}

BootTime EtcdStore::keep_up(const store::Needs& wanted, BootTime now) {
  etcd_.now = now;
  store::Needs needs = advance_served();
  needs.add(wanted);
  if (!replies_.empty()) needs.wake_by(now);
  const bool someone_asks = !served_.empty() || !open_.empty();
  if (someone_asks && etcd_.link.is_stuck())
    needs.time = std::max(needs.time, TimePrecision::fresh);
  if (needs.duplicate_check) duplicates_.ask();
  return std::min({needs.wake_at, duplicates_.step(), lease_.keep(needs.queue, now),
                   etcd_.clock.probe(needs.time, now)});
}

std::vector<std::string> EtcdStore::take_warnings() {
  if (duplicates_.take_alarm()) {
    warnings_.emplace_back(
        "another running agent has this node's id, as a cloned machine does; give each its own "
        "with --node");
  }
  return std::exchange(warnings_, {});
}

}  // namespace nodelock::fleet
