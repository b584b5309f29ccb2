// nodelock-api-check URL CA TOKEN NAMESPACE: sends the same random calls to the model of the API
// server and to a real one, and fails on the first reply that differs.
#include <cstdio>

#include "agent/fleet/kubernetes/rest/api_server.h"
#include "protocol/base/text.h"
#include "tests/sim/fleet/api_model.h"
#include "tests/sim/seeds.h"

namespace nodelock::sim {
namespace {

constexpr kube::CallId watch_id = 1;

/// One of the two servers. Uids and versions are opaque, so each is shown by when it first
/// appeared.
struct Side {
  std::map<std::string, std::size_t> numbers;
  std::vector<kube::Lease> seen;
  std::string events;

  std::string text_of(const kube::Reply& reply, bool is_event = false) {
    const auto number = [&](const std::string& opaque) {
      return numbers.emplace(opaque, numbers.size()).first->second;
    };
    std::string text = format("{} {}:", reply.status, reply.is_deletion);
    for (const kube::Lease& lease : reply.leases) {
      if (!lease.exists()) continue;
      text += format(" {} {} {};", lease.name, lease.annotation("x").size(), lease.holder);
      if (is_event) continue;
      text += format(" {} {}", number("uid " + lease.uid), number(lease.version));
      seen.push_back(lease);
    }
    return text;
  }

  /// Makes a call that depends only on `dice`, and on what this side has seen.
  kube::Query query(Dice dice) {
    const std::string name(1, static_cast<char>('a' + dice.below(3)));
    const kube::Texts annotations{
        {"x", std::string(dice.one_in(20) ? 300'000 : 1 + dice.below(2), 'x')}};
    const kube::Texts labels{{"kind", dice.one_in(2) ? "even" : "odd"}};
    const std::int64_t choice = dice.below(8);
    if (choice == 0 || seen.empty())
      return kube::Create{{.name = name, .labels = labels, .holder = "first"}};
    if (choice == 1) return kube::Get{name};
    if (choice == 2) return kube::Select{labels};
    if (choice == 3) return kube::Annotate{name, annotations};
    kube::Lease lease =
        seen[seen.size() - 1 - dice.below(std::min<std::int64_t>(std::ssize(seen), 4))];
    if (choice == 4) return kube::Delete{lease.name, lease.uid, lease.version};
    lease.annotations = annotations;
    return kube::Replace{lease};
  }
};

void require_equal(const std::string& model, const std::string& real, std::int64_t call) {
  if (model != real) throw Violation(format("call {}\nmodel:  {}\nserver: {}", call, model, real));
}

void compare(const kube::ServerSettings& settings) {
  agent::Loop loop;
  kube::ApiServer server(loop, settings);
  ApiModel model;
  Side ours;
  Side theirs;
  std::optional<kube::Reply> answer;
  const auto turn = [&] {
    loop.run_once(true);
    for (const auto& [id, reply] : server.take_replies()) {
      if (id == watch_id && !reply.is_good()) throw Violation(reply.message);
      if (id == watch_id) theirs.events += theirs.text_of(reply, true);
      if (id != watch_id) answer = reply;
    }
  };
  model.on_change = [&](const kube::Reply& event) {
    if (event.leases.front().name == "a") ours.events += ours.text_of(event, true);
  };

  for (std::int64_t call = 2; call < 1500; ++call) {
    const auto query_of = [&](Side& side) {
      return call == 2 ? kube::Create{{.name = "a"}} : side.query(Dice(call));
    };
    server.send({static_cast<kube::CallId>(call), query_of(theirs)});
    for (answer.reset(); !answer;) turn();
    require_equal(ours.text_of(model.apply(query_of(ours))), theirs.text_of(*answer), call);
    // The first event of a watch shows the Lease as it is.
    if (call == 2) server.send({watch_id, kube::Follow{"a"}});
    while (theirs.events.size() < ours.events.size()) turn();
    require_equal(ours.events, theirs.events, call);
  }
}

}  // namespace
}  // namespace nodelock::sim

int main(int argc, char** argv) {
  try {
    if (argc != 5) throw std::invalid_argument("usage: nodelock-api-check URL CA TOKEN NAMESPACE");
    nodelock::sim::compare({argv[1], argv[2], argv[3], argv[4]});
  } catch (const std::exception& difference) {
    std::puts(difference.what());
    return 1;
  }
  std::puts("the model and the API server agree");
  return 0;
}
