// The guardian's decisions, together with the renewal, against an agent that knows the truth.
#include "cli/run/core/stop_schedule.h"

#include <doctest/doctest.h>

#include <csignal>
#include <functional>
#include <map>
#include <utility>

#include "protocol/client/core/renewal.h"
#include "tests/sim/seeds.h"

namespace nodelock::cli {
namespace {

using Ending = StopSchedule::Ending;
using Signal = StopSchedule::Signal;

/// One thing goes wrong for each job.
enum class Trouble : std::uint8_t {
  none,
  short_outage,
  outage,
  force,
  delayed_force,
  graceful_force,
  delayed_release,
  shortening,
  late_guardian,
  parent_dies,
  count
};

/// A command and its hold. What is asserted is known from the job's own facts, not the schedule's.
class Job {
 public:
  explicit Job(std::uint64_t seed) : dice_(seed) {}

  Ending run() {
    at(dice_.between(0ms, 2 * ttl_), [this] { begin_trouble(); });
    const int signal = dice_.one_in(4) ? SIGTERM : dice_.one_in(4) ? SIGKILL : 0;
    at(dice_.between(0ms, 5 * ttl_), [this, signal] { end_command(signal); });
    if (background_) at(dice_.between(0ms, 6 * ttl_), [this] { has_steps_ = false; });
    for (;;) {
      const StopSchedule::Instruction instruction = schedule_.advance(now_);
      if (instruction.ending) return judge(*instruction.ending);
      if (instruction.only_leftovers) REQUIRE((background_ && !runs_));
      if (instruction.signal != Signal::none) receive(instruction.signal);
      sleep_until(std::min(instruction.wake_at, renewal_.wake_at()));
      look_around();
    }
  }

 private:
  void at(Micros delay, std::function<void()> event) {
    events_.emplace(now_ + delay, std::move(event));
  }
  bool any_alive() const { return runs_ || has_steps_ || has_nested_guardian_; }

  /// Any event wakes the guardian, unless it is stalled.
  void sleep_until(BootTime wake_at) {
    for (bool woken = false; !woken || now_ < stalled_until_;) {
      const BootTime until = std::max(woken ? now_ : wake_at, stalled_until_);
      const bool has_event = !events_.empty() && events_.begin()->first <= until;
      now_ = std::max(now_, has_event ? events_.begin()->first : until);
      const bool counts = runs_ || (has_steps_ && (background_ || told_at_));
      if (counts && trouble_ != Trouble::late_guardian) REQUIRE(now_ <= must_be_gone_by());
      if (has_event) events_.extract(events_.begin()).mapped()();
      woken = true;
    }
  }

  /// The renewal asks to be told of a force only after 20 ms.
  BootTime force_is_known_by() const {
    return std::max(troubled_at_, BootTime{20ms}) + 4 * latency_;
  }

  /// After a force without delay the hold is gone already, and a short grace is due.
  BootTime must_be_gone_by() const {
    if (forced_ && trouble_ == Trouble::force) return force_is_known_by() + 400ms;
    return has_parent_ ? ends_ : std::min(ends_, troubled_at_ + 400ms);
  }

  /// As Guardian::pause() does.
  void look_around() {
    if (const auto signal = std::exchange(unreaped_, std::nullopt))
      schedule_.handle(StopSchedule::CommandEnded{*signal}, now_);
    if (!runs_ && !background_) schedule_.handle(StopSchedule::WorkEnded{}, now_);
    if (!any_alive()) schedule_.handle(StopSchedule::NoneLeft{}, now_);
    if (!has_parent_) schedule_.handle(StopSchedule::ParentDied{}, now_);
    for (const auto& [number, result] : std::exchange(answers_, {}))
      renewal_.on_answer(number, result, now_);
    for (const auto& [number, request] : renewal_.advance(now_).requests) {
      const bool renews = std::holds_alternative<Renew>(request);
      at(std::max<Micros>(away_until_ - now_, 0s) + latency_,
         [this, id = number, renews] { renews ? renew(id) : observe(id); });
    }
    schedule_.handle(StopSchedule::HoldSeen{state_of(renewal_.lost()), renewal_.deadline()}, now_);
  }

  void answer(std::int64_t number, const Result& result) {
    at(latency_, [this, number, result] { answers_.emplace_back(number, result); });
  }

  void renew(std::int64_t number) {
    if (now_ >= ends_) {
      return answer(number, Error{.code = Code::not_held,
                                  .cause = forced_ ? EventKind::revoked : EventKind::expired});
    }
    if (releasing_) {
      ends_ = std::max(ends_, std::min(now_ + ttl_, latest_end_));
      return answer(number, Error{.code = Code::not_held,
                                  .cause = EventKind::releasing,
                                  .remaining = to_millis(ends_ - now_),
                                  .forced = forced_});
    }
    ends_ = now_ + ttl_;
    shortened_ = false;
    answer(number, hold());
  }

  void observe(std::optional<std::int64_t> number) {
    if (number) observer_ = number;
    if (!observer_ || (now_ < ends_ && !releasing_ && !shortened_)) return;
    answer(*std::exchange(observer_, std::nullopt),
           Named{"x", shortened_ ? std::optional(to_millis(ends_ - now_)) : std::nullopt});
  }

  void begin_trouble() {
    troubled_at_ = now_;
    forced_ = trouble_ == Trouble::force || trouble_ == Trouble::delayed_force;
    releasing_ = trouble_ == Trouble::delayed_force || trouble_ == Trouble::delayed_release;
    shortened_ = trouble_ == Trouble::shortening;
    has_parent_ = trouble_ != Trouble::parent_dies || (background_ && !runs_);
    if (trouble_ == Trouble::force) ends_ = now_;
    if (releasing_ || shortened_) ends_ = std::min(ends_, now_ + dice_.between(100ms, ttl_));
    if (trouble_ == Trouble::graceful_force) {
      forced_ = releasing_ = true;
      latest_end_ = now_ + grace_ + 2s;
      ends_ = std::min(ends_, latest_end_);
    }
    if (trouble_ == Trouble::short_outage) away_until_ = now_ + ttl_ / 3;
    if (trouble_ == Trouble::outage) away_until_ = now_ + 10 * ttl_;
    if (trouble_ == Trouble::late_guardian) stalled_until_ = now_ + dice_.between(0ms, 2 * ttl_);
    observe(std::nullopt);
  }

  void end_command(int signal) {
    if (!std::exchange(runs_, false)) return;
    unreaped_ = ended_by_ = signal;
    ended_late_ = now_ > ends_ && !forced_;
  }

  void receive(Signal signal) {
    REQUIRE((signal == Signal::term) == !told_at_);
    if (signal == Signal::term) {
      told_at_ = now_;
      stopped_ = has_parent_ && (runs_ || (background_ && ended_by_ == 0));
      ran_when_told_ = runs_;
      if (forced_ && runs_) REQUIRE(now_ <= force_is_known_by());
      if (!obeys_term_) return;
    } else if (!std::exchange(was_killed_, true)) {
      REQUIRE(signal == Signal::kill_but_guardians);
      REQUIRE(now_ - *told_at_ >= least_grace());
    }
    has_steps_ = false;
    if (signal == Signal::kill) has_nested_guardian_ = false;
    end_command(signal == Signal::term ? SIGTERM : SIGKILL);
  }

  Micros least_grace() const {
    if (trouble_ == Trouble::outage && ran_when_told_) return std::min<Micros>(grace_, ttl_ / 4);
    if (trouble_ == Trouble::force && ran_when_told_) return std::min(grace_, 400ms);
    if (trouble_ == Trouble::graceful_force && ran_when_told_) return grace_;
    if (releasing_ && ran_when_told_) return std::min<Micros>(grace_, (ends_ - troubled_at_) / 8);
    const bool is_calm = trouble_ == Trouble::none || trouble_ == Trouble::parent_dies;
    return is_calm ? std::min<Micros>({grace_, 400ms, ttl_ / 2}) : 0s;
  }

  Ending judge(Ending ending) const {
    REQUIRE(!runs_);
    REQUIRE(ending != Ending::stuck);
    REQUIRE(schedule_.was_cut_short() == (told_at_ || ending == Ending::lost));
    if (background_ || ended_by_ != 0 || ending == Ending::lost) REQUIRE(!any_alive());
    if (stopped_ || ended_late_) REQUIRE(ending == Ending::lost);
    if (trouble_ == Trouble::none || trouble_ == Trouble::short_outage) {
      REQUIRE(ending == Ending::finished);
      if (ended_by_ == 0) REQUIRE(!told_at_);
    }
    return ending;
  }

  HoldInfo hold() const { return {.name = "x", .token = 1, .ttl = ttl_, .remaining = ttl_}; }

  sim::Dice dice_;
  Millis ttl_ = dice_.between(500ms, 60s);
  Millis grace_ = dice_.between(0ms, 20s);
  Micros latency_ = dice_.between(0ms, 2ms);
  Trouble trouble_ = static_cast<Trouble>(dice_.below(static_cast<int>(Trouble::count)));
  bool background_ = dice_.one_in(4);
  bool obeys_term_ = dice_.one_in(2);
  BootTime now_;
  BootTime troubled_at_;
  std::multimap<BootTime, std::function<void()>> events_;

  // The agent.
  BootTime ends_{ttl_};
  BootTime latest_end_;
  BootTime away_until_;
  bool forced_ = false;
  bool releasing_ = false;
  bool shortened_ = false;
  std::optional<std::int64_t> observer_;

  // The guardian.
  Renewal renewal_{hold(), now_, now_};
  StopSchedule schedule_{ttl_, grace_, ends_};
  std::vector<std::pair<std::int64_t, Result>> answers_;
  BootTime stalled_until_;
  bool has_parent_ = true;

  // The processes.
  bool runs_ = true;
  bool has_steps_ = dice_.one_in(2);  ///< processes beside the command itself
  bool has_nested_guardian_ = !background_ && dice_.one_in(3);
  std::optional<int> unreaped_;
  std::optional<int> ended_by_;
  bool ended_late_ = false;
  std::optional<BootTime> told_at_;
  bool ran_when_told_ = false;
  bool stopped_ = false;
  bool was_killed_ = false;
};

TEST_CASE("no process of the command outlives the hold, and none is stopped without a reason") {
  std::map<Ending, int> endings;
  for (std::uint64_t seed = 1; seed <= 10'000; ++seed) {
    CAPTURE(seed);
    ++endings[Job(seed).run()];
  }
  CHECK(endings[Ending::finished] > 1000);
  CHECK(endings[Ending::lost] > 1000);
}

TEST_CASE("processes that do not die keep the hold for as long as it can be renewed") {
  StopSchedule schedule(30s, 5s, BootTime{30s});
  const BootTime max_hold{1h};
  BootTime now{1s};
  schedule.handle(StopSchedule::ParentDied{}, now);
  StopSchedule::Instruction instruction = schedule.advance(now);
  CHECK(instruction.signal == Signal::term);
  while (!instruction.ending) {
    now = instruction.wake_at;
    schedule.handle(StopSchedule::HoldSeen{.deadline = std::min(now + 30s, max_hold)}, now);
    instruction = schedule.advance(now);
  }
  CHECK(instruction.ending == Ending::stuck);
  CHECK(now >= max_hold);
}

}  // namespace
}  // namespace nodelock::cli
