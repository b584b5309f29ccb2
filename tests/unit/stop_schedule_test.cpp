// The guardian's decisions, through seeded instruction of events.
#include "cli/run/core/stop_schedule.h"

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
        schedule_(ttl_, dice_.between(0ms, 20s), deadline_),
        obeys_term_(dice_.one_in(2)),
        has_steps_(dice_.one_in(2)) {}

  StopSchedule::Ending run() {
    for (;;) {
      const StopSchedule::Instruction instruction = schedule_.advance(now_);
      if (instruction.ending) return judge(*instruction.ending);
      if (instruction.signal != StopSchedule::Signal::none) {
        receive(instruction.signal);
      } else {
        REQUIRE(instruction.wake_at > now_);
      }
      const BootTime next = now_ + dice_.between(0ms, ttl_ / 3);
      now_ = std::min(next, instruction.wake_at);
      // After a force without delay, the hold is gone already, and a short grace is due.
      if (runs_ || has_steps_) REQUIRE(now_ <= deadline_ + (forced_at_once_ ? 400ms : 0ms) + 20ms);
      if (next == now_) happen();
    }
  }

 private:
  void happen() {
    const std::int64_t what = dice_.below(24);
    if (what < 12 && hold_state_ == HoldState::held && !delayed_)
      return see(HoldState::held, now_ + ttl_);
    if (what == 12 && hold_state_ == HoldState::held)
      return see(HoldState::held, std::min(deadline_, now_ + dice_.between(1ms, ttl_)));
    if (what == 13 && hold_state_ == HoldState::held && !std::exchange(delayed_, true))
      return see(HoldState::held, now_ + dice_.between(1ms, 10min));
    if (what == 14 && hold_state_ == HoldState::held)
      return see(HoldState::forced, std::min(deadline_, now_ + dice_.between(0ms, ttl_)));
    if (what == 15 && hold_state_ == HoldState::held)
      return see(dice_.one_in(2) ? HoldState::forced : HoldState::expired, now_);
    if (what == 16) return end_command(0);
    if (what == 17) return end_command(dice_.one_in(2) ? SIGTERM : SIGKILL);
    if (what != 18) return;
    has_parent_ = false;
    schedule_.handle(StopSchedule::ParentDied{}, now_);
  }

  void see(HoldState hold_state, BootTime deadline) {
    hold_state_ = hold_state;
    deadline_ = deadline;
    forced_at_once_ = hold_state == HoldState::forced && deadline == now_;
    schedule_.handle(StopSchedule::HoldSeen{hold_state, deadline}, now_);
  }

  void end_command(int signal) {
    if (std::exchange(runs_, false)) {
      died_ = signal != 0;
      schedule_.handle(StopSchedule::CommandEnded{signal}, now_);
    }
    if (!has_steps_) schedule_.handle(StopSchedule::NoneLeft{}, now_);
  }

  void receive(StopSchedule::Signal signal) {
    const bool is_term = signal == StopSchedule::Signal::term;
    REQUIRE(is_term != std::exchange(told_to_stop_, true));
    const bool hold_is_safe = hold_state_ == HoldState::held && deadline_ - now_ > ttl_ / 2;
    if (is_term && runs_ && has_parent_) REQUIRE(!hold_is_safe);
    if (is_term && runs_ && has_parent_) stopped_ = true;
    if (is_term && !obeys_term_) return;
    has_steps_ = false;
    end_command(is_term ? SIGTERM : SIGKILL);
  }

  StopSchedule::Ending judge(StopSchedule::Ending ending) const {
    REQUIRE(!runs_);
    if (died_ || !has_parent_ || ending == StopSchedule::Ending::lost) REQUIRE(!has_steps_);
    if (stopped_) REQUIRE(ending == StopSchedule::Ending::lost);
    return ending;
  }

  sim::Dice dice_;
  Millis ttl_;
  BootTime now_;
  BootTime deadline_;
  StopSchedule schedule_;
  HoldState hold_state_ = HoldState::held;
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
  std::map<StopSchedule::Ending, int> endings;
  for (std::uint64_t seed = 1; seed <= 10'000; ++seed) {
    CAPTURE(seed);
    ++endings[Job(seed).run()];
  }
  CHECK(endings[StopSchedule::Ending::finished] > 1000);
  CHECK(endings[StopSchedule::Ending::lost] > 1000);
}

TEST_CASE("processes that do not die leave the schedule stuck") {
  StopSchedule schedule(30s, 5s, BootTime{30s});
  BootTime now{24s};
  StopSchedule::Instruction instruction = schedule.advance(now);
  CHECK(instruction.signal == StopSchedule::Signal::term);
  while (!instruction.ending) instruction = schedule.advance(now = instruction.wake_at);
  CHECK(instruction.ending == StopSchedule::Ending::stuck);
}

}  // namespace
}  // namespace nodelock::cli
