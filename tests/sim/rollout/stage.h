// Lets code that blocks take part in the simulation of the fleet. Each actor is a thread, but only
// one runs at a time, and the agenda decides which. So a seed replays exactly.
#pragma once

#include <deque>
#include <list>
#include <semaphore>
#include <thread>

#include "protocol/client/core/talker.h"
#include "tests/sim/fleet/simulated_fleet.h"

namespace nodelock::sim {

constexpr Millis agent_timeout = 5s;

class Stage;

class Actor {
 public:
  Actor(Stage& stage, const std::function<void()>& script);
  ~Actor();
  Actor(const Actor&) = delete;
  Actor& operator=(const Actor&) = delete;

  /// Returns at `until`, or earlier if wake() is called.
  void doze(Micros until);
  void sleep(Micros span);
  void wake() { wake_after(0s); }

 private:
  struct CurtainFalls {};

  void wake_after(Micros span);
  void resume();

  Stage& stage_;
  std::binary_semaphore may_run_{0};
  std::binary_semaphore has_paused_{0};
  std::uint64_t turn_ = 0;
  bool must_end_ = false;
  bool has_ended_ = false;
  std::exception_ptr violation_;
  std::thread thread_;
};

/// A connection of an actor to one fleet agent.
class Line {
 public:
  Line(Stage& stage, Actor& actor, std::size_t node) : stage_(stage), actor_(actor), node_(node) {}
  ~Line() { hang_up(); }
  Line(const Line&) = delete;
  Line& operator=(const Line&) = delete;

  /// Acts as the blocking client does. `meanwhile` runs at each wake, and may break the call off.
  Result call(const Request& request, const std::function<bool()>& meanwhile = {});
  template <Dialogue Core>
  Core converse(Core dialogue) {
    while (const auto request = dialogue.next()) dialogue.take(call(*request));
    return dialogue;
  }
  /// Acts as a TalkerLine does.
  void step(Talker& talker, BootTime now);

 private:
  friend class Stage;

  void send(std::int64_t number, const Request& request);
  void hang_up();

  Stage& stage_;
  Actor& actor_;
  std::size_t node_;
  std::deque<std::pair<std::int64_t, Result>> answers_;
  bool is_broken_ = false;
};

class Stage final : public SimulatedFleet {
 public:
  Stage(const Run& run, std::vector<std::string> names) : SimulatedFleet(run, std::move(names)) {}

  using SimulatedFleet::calm_down;
  using SimulatedFleet::inject_fault;
  using SimulatedFleet::step;

  void begin_storm() { calm_ = false; }
  bool is_calm() const { return calm_; }
  bool has_had_its_steps() const { return steps_ >= run_.steps; }
  const Tally& tally() const { return tally_; }
  Micros leases_prolonged_at() const { return leases_prolonged_at_; }
  WallTime wall() const { return WallTime{500'000h + now_}; }

  /// The agent of a machine that is off answers nothing, and starts afresh with the machine.
  void power_off(std::size_t node);
  void power_on(std::size_t node);
  void give_new_id(std::size_t node) { agents_[node].id_suffix += "+"; }

 private:
  friend class Line;

  struct Open {
    Line* line = nullptr;
    std::int64_t number = 0;
    std::string lock;
  };

  void on_answer(core::Ticket ticket, const Result& result) override;
  void on_restart(std::size_t node) override;
  void submit(Line& line, std::int64_t number, const Request& request);
  void withdraw_all(const Line& line);

  std::map<core::Ticket, Open> open_;
  std::set<std::size_t> off_;
  core::Ticket last_ticket_ = 0;
};

}  // namespace nodelock::sim
