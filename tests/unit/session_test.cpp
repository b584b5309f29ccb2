// The machines of a session, each alone.
#include <doctest/doctest.h>

#include "agent/fleet/core/admission.h"
#include "agent/fleet/core/queue_place.h"
#include "agent/fleet/core/round.h"
#include "agent/fleet/core/watches.h"

namespace nodelock::fleet {
namespace {

constexpr std::uint64_t own_agent = 7;
constexpr BootTime start{1h};

/// Returns a round whose swap, with the id 1, is on its way.
Round writing_round() {
  Round round("x", own_agent);
  round.read(start);
  round.next_call({}, start);
  round.handle({.lock = {.as_of = 1}}, start);
  round.swap({.swap = {.bytes = "new"}, .number = 1, .began = start});
  round.next_call({}, start);
  return round;
}

StoredLock written_by(std::uint64_t agent) {
  return {encode(Record{.write_ids = {{agent, 1}}}), "v", 2, 2};
}

}  // namespace

TEST_CASE("a round sends a swap again after a timeout, and knows its own write") {
  Round round = writing_round();
  round.handle({store::Outcome::unknown}, start);
  CHECK_FALSE(round.next_call({}, start));
  const auto again = round.next_call({}, round.wake_at());
  CHECK(std::get<store::Swap>(*again).earlier_copies == 1);

  Round other = round;
  using Kind = Round::News::Kind;
  CHECK(round.handle({store::Outcome::lost, {}, written_by(own_agent)}, start).kind == Kind::found);
  CHECK(other.handle({store::Outcome::lost, {}, written_by(8)}, start + 9s).kind == Kind::in_doubt);
}

TEST_CASE("a round reads before it believes a refusal") {
  Round round = writing_round();
  round.handle({store::Outcome::refused, {Code::storage}}, start);
  CHECK(std::holds_alternative<store::Read>(*round.next_call({}, start)));

  Round other = round;
  CHECK(round.handle({.lock = written_by(own_agent)}, start).kind == Round::News::Kind::found);
  CHECK(other.handle({.lock = written_by(8)}, start).error.code == Code::storage);
}

TEST_CASE("a head that does not claim its turn is removed after four seconds") {
  Snapshot snapshot;
  snapshot.queue = {{{"head", "waiter"}}, 2};
  snapshot.place = {"own", 1, 1, "head"};
  const RecordUpdate update{.has_room = true, .head_has_turn = true};
  QueuePlace queue;
  queue.review(snapshot, update, 20s, start);
  queue.review(snapshot, update, 20s, start + 3s);
  CHECK(queue.leaving().empty());
  queue.review(snapshot, update, 20s, start + 4s);
  CHECK(queue.leaving().contains("head"));
}

TEST_CASE("a watch that begins late asks for a read, and one that ends is opened again") {
  const auto kind = store::Channel::Kind::record_watch;
  Watches watches("x");
  CHECK(watches.keep(true, "", start).size() == 1);
  CHECK(watches.keep(true, "", start).empty());
  watches.handle(kind, {.lock = {.as_of = 5}}, start);
  CHECK(watches.have_missed({{.as_of = 4}}));
  CHECK_FALSE(watches.have_missed({{.as_of = 5}}));

  watches.handle(kind, {store::Outcome::unknown}, start);
  CHECK(watches.take_failure());
  CHECK(watches.keep(true, "", start).empty());
  CHECK(watches.keep(true, "", watches.wake_at(start)).front().call);
}

TEST_CASE("a user's flood keeps out neither an admin, nor a renewal, nor another user") {
  Admission admission;
  for (core::Ticket ticket = 1; ticket <= 100; ++ticket)
    admission.add({ticket, {{.uid = 1}}, Status{}});
  while (admission.next(start)) continue;
  admission.add({101, {{.uid = 2}}, Status{}});
  admission.add({102, {{.uid = 1}}, Renew{}});
  admission.add({103, {.admin = true}, Status{}});
  CHECK(admission.next(start)->ticket == 103);
  CHECK(admission.next(start)->ticket == 102);
  CHECK_FALSE(admission.next(start));
  admission.settle(1);
  CHECK(admission.next(start)->ticket == 101);
}

}  // namespace nodelock::fleet
