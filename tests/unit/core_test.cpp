// The rules, as stories on a clock that the test turns.
#include <doctest/doctest.h>

#include "agent/core/decision.h"
#include "protocol/base/failure.h"
#include "protocol/base/text.h"

namespace nodelock::core {
namespace {

struct Story {
  std::string name = "x";
  Rules rules;
  Lock lock;
  Context context{.rules = rules, .recall = [](auto&&...) { return std::optional<Change>(); }};
  Ticket ticket = 0;

  /// What happened, as "event token" and "#ticket answer".
  template <class Act>
  std::string tell(Act act) {
    Outcome outcome;
    Decision decision(name, lock, context, outcome);
    act(decision);
    std::string text;
    for (const auto& [event, at] : outcome.changes)
      text += format("{} {}; ", name_of(event.kind), event.token);
    for (const auto& [answered, result] : outcome.answers) {
      text += format(
          "#{} {}; ", answered,
          std::visit(Overloaded{[](const Error& error) { return std::string(name_of(error.code)); },
                                [](const HoldInfo& hold) {
                                  return format("{}ms", hold.remaining.count());
                                },
                                [](const auto&) { return std::string("ok"); }},
                     result));
    }
    return text.substr(0, text.size() - 2);
  }

  std::string ask(const Request& request) {
    return tell([&](Decision& d) { d.decide(++ticket, {.admin = true}, request); });
  }
  std::string after(Micros span) {
    context.moment.now += span;
    return tell([](Decision& d) { d.settle(); });
  }
  Acquire acquire(const char* owner, Millis wait = 0ms, Mode mode = Mode::exclusive) const {
    return {.name = name, .owner = owner, .ttl = 10s, .wait = wait, .mode = mode};
  }
};

TEST_CASE_FIXTURE(Story, "a hold can be renewed until its deadline, and not at it") {
  CHECK(ask(acquire("a")) == "acquired 1; #1 10000ms");
  CHECK(after(10s - 1us).empty());
  CHECK(ask(Renew{name, {.token = 1}}) == "renewed 1; #2 10000ms");
  context.moment.now += 10s;
  CHECK(ask(Renew{name, {.token = 1}}) == "expired 1; #3 not_held");
  CHECK(lock.idle());
}

TEST_CASE_FIXTURE(Story, "a waiting exclusive request holds back shared ones until it gives up") {
  ask(acquire("a", 0ms, Mode::shared));
  CHECK(ask(acquire("b", 5s)).empty());
  CHECK(ask(acquire("c", wait_forever, Mode::shared)).empty());
  CHECK(lock.due() == context.moment.now + 5s);
  CHECK(after(5s) == "acquired 2; #2 busy; #3 10000ms");
  CHECK(context.usage.waiters == 0);
}

TEST_CASE_FIXTURE(Story, "two waiters with one owner get one hold, which neither can take back") {
  ask(acquire("a"));
  ask(acquire("b", wait_forever));
  ask(acquire("c", wait_forever));
  ask(acquire("b", wait_forever));
  CHECK(after(10s) == "expired 1; acquired 2; #2 10000ms; #4 10000ms");
  CHECK(tell([](Decision& d) { d.withdraw(2); }).empty());
}

TEST_CASE_FIXTURE(Story, "a forced delay only shortens") {
  ask(acquire("a"));
  CHECK(ask(Release{name, {.token = 1}, true, 1h}) == "releasing 1; #2 10000ms");
  CHECK(ask(Release{name, {.token = 1}, false, 1h}) == "releasing 1; #3 10000ms");
  CHECK(after(10s) == "revoked 1");
}

TEST_CASE_FIXTURE(Story, "with a frozen store holds end, and nothing else changes") {
  ask(acquire("a"));
  ask(acquire("b", wait_forever));
  context.frozen = Error{.code = Code::storage};
  CHECK(ask(Release{name, {.token = 1}}) == "#3 storage");
  CHECK(ask(acquire("a")) == "#4 10000ms");
  CHECK(after(10s) == "expired 1; #2 storage");
}

TEST_CASE_FIXTURE(Story, "a resume must name the halt that is there") {
  Acquire halting = acquire("a");
  halting.on_expiry = OnExpiry::halt;
  ask(halting);
  ask(Wait{name});
  CHECK(after(10s) == "expired 1; halted 1; #2 halted");
  CHECK(ask(Resume{name, 7}) == "#3 conflict");
  CHECK(ask(Resume{name, 1}) == "resumed 1; #4 ok");
}

TEST_CASE_FIXTURE(Story, "in a fleet a hold ends only when that is certain") {
  context.uncertainty = 2s;
  ask(acquire("a"));
  CHECK(after(11s).empty());
  CHECK(after(1s) == "expired 1");
}

TEST_CASE_FIXTURE(Story, "a renewal by a node whose time is a little behind keeps the deadline") {
  context.uncertainty = 2s;
  ask(acquire("a"));
  context.moment.now -= 330ms;
  CHECK(ask(Renew{name, {.token = 1}}) == "renewed 1; #2 10330ms");
  CHECK(ask(Renew{name, {.token = 1}, 10s}) == "renewed 1; #3 10330ms");
  CHECK(ask(Renew{name, {.token = 1}, 9s}) == "renewed 1; #4 9000ms");
  CHECK(ask(Renew{name, {.token = 1}, 1min}) == "renewed 1; #5 60000ms");
  CHECK(ask(Renew{name, {.token = 1}}) == "renewed 1; #6 10000ms");
}

TEST_CASE_FIXTURE(Story,
                  "an agent's limits stop a renewal from extending a hold, but do not cut it") {
  ask(acquire("a"));
  rules.max_ttl = 2s;
  after(1s);
  CHECK(ask(Renew{name, {.token = 1}}) == "renewed 1; #2 9000ms");
  after(8s);
  CHECK(ask(Renew{name, {.token = 1}}) == "renewed 1; #3 2000ms");
}

TEST_CASE_FIXTURE(Story, "when the budget runs out, only renewals and releases go on") {
  for (const char* owner : {"a", "b", "c", "d"}) ask(acquire(owner, 0ms, Mode::shared));
  ask(Renew{name, {.token = 1}, 1h});
  context.moment.now += 10s;
  context.budget = 0;
  CHECK(ask(Renew{name, {.token = 4}}) == "expired 2; expired 4; #6 not_held");
  CHECK(ask(Status{name}) == "expired 3");
  CHECK(ask(Status{name}) == "#8 ok");
}

TEST_CASE_FIXTURE(Story, "a shared hold within another passes the queue, but not its max-hold") {
  Acquire outer = acquire("outer", 0ms, Mode::shared);
  outer.max_hold = 12s;
  ask(outer);
  ask(acquire("reboot", wait_forever));
  after(5s);
  Acquire inner = acquire("inner", 0ms, Mode::shared);
  CHECK(ask(inner) == "#3 busy");
  inner.within = 1;
  CHECK(ask(inner) == "acquired 2; #4 7000ms");
}

TEST_CASE_FIXTURE(Story, "only those who ask for it are told of a shortened hold") {
  ask(acquire("a"));
  ask(Wait{.name = name, .token = 1});
  ask(Wait{.name = name, .token = 1, .or_shortened = true});
  CHECK(ask(Renew{name, {.token = 1}, 1h}) == "renewed 1; #4 3600000ms");
  CHECK(ask(Renew{name, {.token = 1}, 1s}) == "renewed 1; #5 1000ms; #3 ok");
}

TEST_CASE_FIXTURE(Story, "a policy reaches a stored hold") {
  ask(acquire("a"));
  after(1s);
  rules.add_policy("x max-hold=3s");
  tell([](Decision& d) { CHECK(d.enforce_limits(d.view().lock.holds.front())); });
  CHECK(ask(Renew{name, {.token = 1}}) == "renewed 1; #2 2000ms");
}

TEST_CASE("policies") {
  Rules rules;
  rules.add_policy(" my lock  max-ttl=1m exclusive=admin");
  CHECK(rules.max_ttl_of("my lock") == 1min);
  CHECK(rules.policy("my lock").admin_excludes);
  CHECK(rules.max_ttl_of("my") == limits::default_max_ttl);
  rules.add_policy("'a max' exclusive=admin");
  CHECK(rules.policy("a max").admin_excludes);
  for (const char* bad :
       {"x max-hold 1h exclusive=admin", "x maxhold 1h exclusive=admin", "x: exclusive=admin",
        "'x exclusive=admin", "x max-hold = 1h", "x exclusive admin max-ttl=1h", "", "x",
        "max-hold=1h", "x max-hold=0", "x max-hold=1h y", "x exclusive=me"}) {
    CHECK_THROWS_AS(rules.add_policy(bad), Failure);
  }
}

}  // namespace
}  // namespace nodelock::core
