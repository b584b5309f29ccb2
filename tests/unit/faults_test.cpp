// Power loss, and proof that the simulation's checker can fail.
#include <doctest/doctest.h>

#include "tests/sim/local/simulation.h"

namespace nodelock::sim {
namespace {

/// Long enough to pass a checkpoint.
constexpr int workload_steps = 1000;

/// Runs the workload up to the power cut, or cuts at its end.
void run_to_power_cut(const Plan& plan) {
  Simulation simulation(plan);
  const auto was_cut = [&] { return simulation.tally().contains("power cut"); };
  for (int step = 0; step < workload_steps && !was_cut(); ++step) simulation.step();
  if (!was_cut()) simulation.cut_power();
  simulation.finish();
}

std::int64_t syncs_in_workload(const std::string& synchronous) {
  Simulation simulation({.faults = false, .synchronous = synchronous});
  for (int step = 0; step < workload_steps; ++step) simulation.step();
  return simulation.syncs();
}

/// How many power cuts lose something, of one at each sync and one at the end.
int losses(const std::string& synchronous) {
  const std::int64_t syncs = syncs_in_workload(synchronous);
  int lost = 0;
  for (std::int64_t cut = 0; cut <= syncs; ++cut) {
    for (const Tear tear : {Tear::drop_all, Tear::some_sectors}) {
      try {
        run_to_power_cut(
            {.faults = false, .cut_at_sync = cut, .tear = tear, .synchronous = synchronous});
      } catch (const Violation&) {
        ++lost;
      }
    }
  }
  return lost;
}

TEST_CASE("power loss: nothing acknowledged is lost, at any sync" * doctest::test_suite("power")) {
  const std::string as_shipped = local::StoreSettings{}.synchronous;
  CHECK(losses(as_shipped) == 0);
  CHECK(syncs_in_workload(as_shipped) > local::wal_reserve_bytes / 3 / local::page_bytes / 3);
}

TEST_CASE("power loss: synchronous=NORMAL would lose holds" * doctest::test_suite("power")) {
  CHECK(losses("1") > 0);
}

/// A store whose WAL is empty, so that its next commit records the size of the database file.
struct CleanlyClosed {
  TemporaryFolder folder;
  Disk disk;
  std::string path = folder.path / "db";
  core::Lock unused;

  CleanlyClosed() { open()->close(); }

  std::unique_ptr<local::Store> open() {
    auto store = std::make_unique<local::Store>(
        local::StoreSettings{.path = path, .reserve_mb = 0, .vfs = Disk::vfs_name},
        [this](std::string_view) -> core::Lock& { return unused; });
    store->prepare();
    return store;
  }
  Token next_token_after_a_power_cut(std::unique_ptr<local::Store> store) {
    store->commit({.head = local::Head{.next_token = 7}});
    store.reset();
    Dice dice(1);
    disk.power_cycle(Tear::drop_all, dice.engine);
    return open()->stored_head().value().next_token;
  }
};

TEST_CASE_FIXTURE(CleanlyClosed, "the store works after a power cut that follows its growth") {
  auto store = open();
  CHECK_FALSE(store->low_space());
  CHECK(next_token_after_a_power_cut(std::move(store)) == 7);
}

TEST_CASE_FIXTURE(CleanlyClosed, "the store gives up a growth that cannot be synced") {
  auto store = open();
  disk.failing_syncs = 1;
  CHECK(store->low_space());
  CHECK(next_token_after_a_power_cut(std::move(store)) == 7);
}

TEST_CASE_FIXTURE(CleanlyClosed, "the store syncs a growth that a crash has interrupted") {
  std::filesystem::resize_file(path, 1 << 20);
  CHECK(next_token_after_a_power_cut(open()) == 7);
}

TEST_CASE("a seed replays exactly") {
  const auto trace_of = [](std::uint64_t seed) {
    std::string text;
    Simulation simulation({.seed = seed, .trace = [&](const std::string& line) { text += line; }});
    for (int step = 0; step < 300; ++step) simulation.step();
    return text;
  };
  const std::string first = trace_of(7);
  CHECK((first == trace_of(7)));
  CHECK((first != trace_of(8)));
}

/// Keeps the last answer.
struct LastAnswer : agent::Sink {
  Result result;
  void answer(core::Ticket, Result& given) override { result = given; }
  void parked(core::Ticket) override {}
  void publish(const Event&) override {}
};

TEST_CASE("while anything is held, the anchor is never over a minute old") {
  const TemporaryFolder folder;
  Machine machine;
  const core::Rules rules;
  LastAnswer sink;
  const auto start = [&](const Request& first) {
    auto agent = std::make_unique<local::LocalBackend>(
        rules, local::LocalSettings{.store = {.path = folder.path / "db", .reserve_mb = 0}},
        machine, [](auto, auto) {});
    agent->submit({.ticket = 1, .body = first});
    agent->turn(sink);
    return agent;
  };
  auto agent = start(Acquire{.name = "x", .owner = "o", .ttl = 1h});
  for (int turn = 0; turn < 10; ++turn) {
    machine.truth = agent->wake_at().value().time_since_epoch() + machine.booted_at;
    agent->turn(sink);
  }
  agent.reset();
  ++machine.boots;
  machine.began_at = machine.booted_at = machine.truth;
  machine.wall_error = -Machine::epoch;
  agent = start(Status{"x"});
  CHECK(std::get<LockStatus>(sink.result).holds.at(0).remaining / 1s == 50 * 60);
}

/// A checker that has seen hold 5 granted at 0 s, for 10 s.
struct Watched {
  Checker checker;
  Acquire request{.name = "x", .owner = "o", .ttl = 10s};

  Watched() { grant(0s, 1, 5); }

  static HoldInfo hold(Token token, Millis left) {
    return {.name = "x", .token = token, .ttl = 10s, .remaining = left, .created = true};
  }
  void grant(Micros now, Checker::Ticket ticket, Token token) {
    checker.answered(now, ticket, request, hold(token, 10s));
  }
  void show(Micros now, std::vector<HoldInfo> holds) {
    checker.answered(now, 99, Status{"x"}, LockStatus{"x", std::move(holds)});
  }
};

TEST_CASE_FIXTURE(Watched, "the checker accepts an honest agent") {
  CHECK_NOTHROW(show(4s, {hold(5, 6s)}));
  CHECK_NOTHROW(show(10s, {}));
  CHECK_NOTHROW(grant(10s, 2, 6));
}

TEST_CASE_FIXTURE(Watched, "the checker catches conflicting holds") {
  CHECK_THROWS_WITH(grant(9s, 2, 6), "holds conflict (6)");
}

TEST_CASE_FIXTURE(Watched, "the checker catches a token that does not rise") {
  CHECK_THROWS_WITH(grant(11s, 2, 4), "a token did not rise (4)");
}

TEST_CASE_FIXTURE(Watched, "the checker catches a lost hold, and one that ends early") {
  checker.restarted(1s, true);
  CHECK_THROWS_WITH(show(2s, {}), "a hold was lost or cut short (5)");
  CHECK_THROWS_WITH(show(2s, {hold(5, 7s)}), "a hold was lost or cut short (5)");
}

TEST_CASE_FIXTURE(Watched, "the checker catches a hold that outlasts its deadline") {
  CHECK_THROWS_WITH(show(2s, {hold(5, 10s)}), "a hold outlasted its deadline (5)");
  CHECK_THROWS_WITH(checker.answered(10s, 2, Renew{"x"}, hold(5, 10s)),
                    "a hold outlasted its deadline (5)");
}

TEST_CASE_FIXTURE(Watched, "the checker catches a released hold that comes back") {
  checker.answered(1s, 2, Release{"x"}, hold(5, 0s));
  CHECK_THROWS_WITH(show(2s, {hold(5, 8s)}), "a hold came from nowhere, or came back (5)");
}

TEST_CASE_FIXTURE(Watched, "the checker catches a waiter that is overtaken or never served") {
  request.wait = 20s;
  checker.arrived_up_to(2);
  checker.parked(1s, 2, request);
  CHECK_THROWS_WITH(show(10s, {}), "a waiter was not served (2)");
  CHECK_THROWS_WITH(checker.settled(21s), "a waiter was not served (2)");
  CHECK_THROWS_WITH(checker.finished(), "a waiter was not served (2)");
  CHECK_THROWS_WITH(grant(10s, 3, 6), "a waiter was overtaken (6)");
}

}  // namespace
}  // namespace nodelock::sim
