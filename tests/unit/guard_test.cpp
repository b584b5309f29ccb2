// The guardian's decisions, through seeded orders of events.
#include "cli/run/core/guard.h"

#include <doctest/doctest.h>

#include <csignal>
#include <utility>

#include "tests/sim/seeds.h"

namespace nodelock::cli {
namespace {

/// A command and its hold. What is asserted here is known from these facts alone.
class Job {
 public:
  explicit Job(std::uint64_t seed)
      : dice_(seed),
        ttl_(dice_.between(100ms, 60s)),
        deadline_(ttl_),
        guard_(ttl_, dice_.between(0ms, 20s), deadline_),
        obeys_term_(dice_.one_in(2)),
        has_steps_(dice_.one_in(2)) {}

  Guard::Ending run() {
    for (;;) {
      const Guard::Orders orders = guard_.advance(now_);
      if (orders.ending) return judge(*orders.ending);
      if (orders.signal != Guard::Signal::none) {
        receive(orders.signal);
      } else {
        REQUIRE(orders.wake_at > now_);
      }
      const BootTime next = now_ + dice_.between(0ms, ttl_ / 3);
      now_ = std::min(next, orders.wake_at);
      // After a force without delay, the hold is gone already, and a short grace is due.
      if (runs_ || has_steps_) REQUIRE(now_ <= deadline_ + (forced_at_once_ ? 400ms : 0ms) + 20ms);
      if (next == now_) happen();
    }
  }

 private:
  void happen() {
    const std::int64_t what = dice_.below(24);
    if (what < 12 && standing_ == Standing::held && !delayed_)
      return see(Standing::held, now_ + ttl_);
    if (what == 12 && standing_ == Standing::held)
      return see(Standing::held, std::min(deadline_, now_ + dice_.between(1ms, ttl_)));
    if (what == 13 && standing_ == Standing::held && !std::exchange(delayed_, true))
      return see(Standing::held, now_ + dice_.between(1ms, 10min));
    if (what == 14 && standing_ == Standing::held)
      return see(Standing::forced, std::min(deadline_, now_ + dice_.between(0ms, ttl_)));
    if (what == 15 && standing_ == Standing::held)
      return see(dice_.one_in(2) ? Standing::forced : Standing::expired, now_);
    if (what == 16) return end_command(0);
    if (what == 17) return end_command(dice_.one_in(2) ? SIGTERM : SIGKILL);
    if (what != 18) return;
    has_parent_ = false;
    guard_.handle(Guard::ParentDied{}, now_);
  }

  void see(Standing standing, BootTime deadline) {
    standing_ = standing;
    deadline_ = deadline;
    forced_at_once_ = standing == Standing::forced && deadline == now_;
    guard_.handle(Guard::HoldSeen{standing, deadline}, now_);
  }

  void end_command(int signal) {
    if (std::exchange(runs_, false)) {
      died_ = signal != 0;
      guard_.handle(Guard::CommandEnded{signal}, now_);
    }
    if (!has_steps_) guard_.handle(Guard::NoneLeft{}, now_);
  }

  void receive(Guard::Signal signal) {
    const bool is_term = signal == Guard::Signal::term;
    REQUIRE(is_term != std::exchange(told_to_stop_, true));
    const bool hold_is_safe = standing_ == Standing::held && deadline_ - now_ > ttl_ / 2;
    if (is_term && runs_ && has_parent_) REQUIRE(!hold_is_safe);
    if (is_term && runs_ && has_parent_) stopped_ = true;
    if (is_term && !obeys_term_) return;
    has_steps_ = false;
    end_command(is_term ? SIGTERM : SIGKILL);
  }

  Guard::Ending judge(Guard::Ending ending) const {
    REQUIRE(!runs_);
    if (died_ || !has_parent_ || ending == Guard::Ending::lost) REQUIRE(!has_steps_);
    if (stopped_) REQUIRE(ending == Guard::Ending::lost);
    return ending;
  }

  sim::Dice dice_;
  Millis ttl_;
  BootTime now_;
  BootTime deadline_;
  Guard guard_;
  Standing standing_ = Standing::held;
  bool delayed_ = false;
  bool forced_at_once_ = false;
  bool obeys_term_;
  bool has_steps_;  ///< processes beside the command itself
  bool runs_ = true;
  bool died_ = false;
  bool has_parent_ = true;
  bool told_to_stop_ = false;
  bool stopped_ = false;
};

TEST_CASE("no process of the command outlives the hold, and none is stopped without a reason") {
  std::map<Guard::Ending, int> endings;
  for (std::uint64_t seed = 1; seed <= 10'000; ++seed) {
    CAPTURE(seed);
    ++endings[Job(seed).run()];
  }
  CHECK(endings[Guard::Ending::finished] > 1000);
  CHECK(endings[Guard::Ending::lost] > 1000);
}

TEST_CASE("processes that do not die leave the guard stuck") {
  Guard guard(30s, 5s, BootTime{30s});
  BootTime now{24s};
  Guard::Orders orders = guard.advance(now);
  CHECK(orders.signal == Guard::Signal::term);
  while (!orders.ending) orders = guard.advance(now = orders.wake_at);
  CHECK(orders.ending == Guard::Ending::stuck);
}

}  // namespace
}  // namespace nodelock::cli
