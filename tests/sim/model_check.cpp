// nodelock-model-check URL: sends the same random operations to the model of etcd and to a real
// etcd that nobody else uses, and fails on the first reply that differs.
#include <cstdio>

#include "agent/fleet/etcd/gateway/etcd.h"
#include "protocol/base/text.h"
#include "protocol/os/system.h"
#include "tests/sim/fleet/etcd_model.h"
#include "tests/sim/seeds.h"

namespace nodelock::sim {
namespace {

constexpr fleet::CallId watch_id = 1;
constexpr const char* watched_key = "a";

std::string text_of(const kv::Entry& entry) {
  return printable(format("{}={} at {}{}{}; ", entry.key, entry.value, entry.revision,
                          entry.lease != 0 ? " leased" : "", entry.deleted ? " deleted" : ""));
}

std::string text_of(const kv::Query& query, const kv::Reply& reply) {
  if (reply.fault)
    return format("fault {} {}", static_cast<int>(reply.fault->kind), reply.fault->lease_gone);
  const bool swaps = std::holds_alternative<kv::Swap>(query);
  if (!swaps && !std::holds_alternative<kv::Read>(query))
    return reply.lease != 0 ? "alive" : "dead";
  std::string text = format("revision {}, {}: ", reply.revision, swaps && reply.succeeded);
  for (const kv::Found& found : reply.ranges) {
    text += format("count {}: ", found.count);
    for (const kv::Entry& entry : found.entries) text += text_of(entry);
  }
  return text;
}

class Comparison {
 public:
  explicit Comparison(std::string url) : url_(std::move(url)) {
    model_.on_change = [this](const kv::Entry& entry) {
      model_events_ += entry.key == watched_key ? text_of(entry) : "";
    };
    real_.send({watch_id, url_, kv::Watch{watched_key}});
    while (!watching_) turn();
  }

  void run() {
    const kv::LeaseId lease = both(kv::GrantLease{3600});
    for (int i = 0; i < 1500; ++i) {
      both(dice_.one_in(3) ? kv::Query(kv::Read{ranges()})
                           : swap(dice_.one_in(10) ? unknown_lease : lease));
    }
    both(kv::RenewLease{lease});
    both(kv::RenewLease{unknown_lease});

    both(kv::Swap{.changes = {kv::Put{watched_key, "brief", both(kv::GrantLease{2})}}});
    model_.expire_leases(2s);
    while (real_events_.size() < model_events_.size()) turn();
    require_equal(model_events_, real_events_);
    both(kv::Read{{kv::under("a")}});
  }

 private:
  static constexpr kv::LeaseId unknown_lease = 12345;

  std::string key() { return dice_.among(keys_); }

  std::vector<kv::Range> ranges() {
    std::vector<kv::Range> all(1 + dice_.below(3));
    for (kv::Range& range : all) {
      range = {key(),           dice_.one_in(3) ? "" : dice_.one_in(2) ? "b" : "c",
               dice_.below(4),  dice_.one_in(3),
               dice_.one_in(3), dice_.one_in(4) ? 1 + dice_.below(model_.revision()) : 0};
    }
    return all;
  }

  kv::Swap swap(kv::LeaseId lease) {
    const std::string subject = key();
    const kv::Entry present = model_.apply(kv::Read{{{subject}}}, 0s).ranges[0].first();
    kv::Swap swap{.otherwise = ranges()};
    if (dice_.one_in(2))
      swap.conditions.emplace_back(kv::Unchanged{subject, dice_.one_in(4) ? 0 : present.revision});
    if (dice_.one_in(3))
      swap.conditions.emplace_back(kv::Below{key(), std::to_string(dice_.below(200))});
    if (dice_.one_in(4))
      swap.conditions.emplace_back(kv::Equal{subject, dice_.one_in(2) ? "" : present.value});
    if (dice_.one_in(3)) swap.conditions.emplace_back(kv::Empty{key(), "c"});
    if (dice_.one_in(3)) {
      swap.changes = {kv::Delete{subject, dice_.one_in(2) ? "" : "c"}};
    } else {
      swap.changes = {
          kv::Put{subject, std::to_string(dice_.below(200)), dice_.one_in(3) ? lease : 0},
          kv::Delete{"z"}};
    }
    return swap;
  }

  /// Returns the model's id of the lease in the reply.
  kv::LeaseId both(const kv::Query& query) {
    kv::Query translated = query;
    const auto translate = [&](kv::LeaseId& lease) {
      lease = real_leases_.contains(lease) ? real_leases_[lease] : lease;
    };
    if (auto* renewal = std::get_if<kv::RenewLease>(&translated)) translate(renewal->lease);
    if (auto* swap = std::get_if<kv::Swap>(&translated)) {
      if (auto* put = std::get_if<kv::Put>(&swap->changes.front())) translate(put->lease);
    }
    real_.send({++last_id_, url_, translated});
    for (reply_.reset(); !reply_;) turn();
    const kv::Reply expected = model_.apply(query, 0s);
    require_equal(text_of(query, expected), text_of(query, *reply_));
    if (expected.lease != 0) real_leases_[expected.lease] = reply_->lease;
    return expected.lease;
  }

  void turn() {
    loop_.run_once(true);
    for (auto& [id, reply] : real_.take_replies()) {
      if (id == watch_id && reply.fault) throw Violation(reply.fault->message);
      watching_ = watching_ || id == watch_id;
      for (const kv::Entry& event : reply.events) real_events_ += text_of(event);
      if (id != watch_id) reply_ = std::move(reply);
    }
  }

  void require_equal(const std::string& expected, const std::string& real) const {
    if (expected != real)
      throw Violation(format("call {}\nmodel: {}\netcd:  {}", last_id_, expected, real));
  }

  const std::vector<std::string> keys_{
      "a", std::string("a\0b", 3), std::string("a\0c", 3), "a/b", "aa", "b"};
  std::string url_;
  Dice dice_{1};
  agent::Loop loop_;
  fleet::Etcd real_{loop_, {}};
  EtcdModel model_;
  fleet::CallId last_id_ = watch_id;
  std::map<kv::LeaseId, kv::LeaseId> real_leases_;
  std::optional<kv::Reply> reply_;
  bool watching_ = false;
  std::string model_events_;
  std::string real_events_;
};

}  // namespace
}  // namespace nodelock::sim

int main(int argc, char** argv) {
  try {
    nodelock::sim::Comparison(argc == 2 ? argv[1] : "").run();
  } catch (const std::exception& difference) {
    std::puts(difference.what());
    return 1;
  }
  std::puts("the model and etcd agree");
  return 0;
}
