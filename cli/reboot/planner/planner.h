// The inside of plan(). Each function that returns a Decision goes on until something has to be
// looked at or done.
#pragma once

#include "cli/reboot/planner/plan.h"
#include "protocol/base/back_off.h"
#include "protocol/base/failure.h"

namespace nodelock::reboot {

class Planner {
 public:
  Planner(const Settings& settings, Memory memory, const Observations& seen, const Stamp& now)
      : settings_(settings),
        seen_(seen),
        now_(now),
        state_(std::move(memory.state)),
        pass_(std::move(memory.pass)) {}

  Plan make_plan() &&;

 private:
  using Kind = Action::Kind;

  struct Decision {
    Action action;
    std::optional<Verdict> verdict;
  };

  /// The conditions for a reboot. With neither field set, all of them hold.
  struct Judgement {
    std::optional<Action> missing;  ///< an observation that is needed first
    std::optional<Verdict> against;
  };

  // planner.cpp
  void record_findings();
  void on_completion(const Completion& done);
  Decision decide();
  Decision without_attempt();
  Verdict with_config_fault(const Verdict& verdict) const;
  Decision end_pass(Verdict verdict);
  std::optional<Decision> next_hook(Stage stage, const Verdict& meanwhile);
  void on_hook(const Completion& done);
  void record_failure(const Verdict& verdict);
  std::optional<Verdict> last_failure() const;
  bool backs_off(const std::optional<FailureStreak>& back_off, Micros first, Micros most);
  void count(std::optional<FailureStreak>& back_off, const Verdict& why) const;
  BootTime look_again() const;

  // conditions.cpp
  const RebootRequest* request() const;
  std::optional<Need> need() const;
  Judgement judge() const;
  std::optional<Verdict> quick_objection() const;
  std::optional<Verdict> objection_of_time(const Need& need) const;
  std::optional<WallTime> jittered_start(const Need& need) const;
  Micros delay_left() const;
  Millis time_that_fits() const;
  Millis time_to_wait() const;
  Micros interval_left() const;

  // obstacles.cpp
  Action look_at_locks() const;
  std::optional<Verdict> halt_among(bool only_own) const;
  std::optional<Verdict> lock_obstacle() const;
  std::optional<Verdict> full_group(Millis ignoring_within) const;
  Verdict while_waiting_for(const LockName& lock) const;
  Verdict refusal(const LockName& lock, const Error& error) const;
  bool holds(const LockView& view) const;
  std::int64_t slots_of(const LockName& lock) const;
  std::optional<Decision> obey_fleet_resume() const;

  // attempt.cpp
  void begin_attempt();
  void enter(Step step);
  Decision take_locks();
  bool queues_in_order() const;
  std::vector<LockName> locks_wanted() const;
  std::optional<Decision> await_slots();
  Decision sleep_before_next_try(const Verdict& why);
  void on_grant(const Completion& done);
  Decision prepare();
  std::optional<Verdict> reason_to_stop() const;
  void on_reboot_command(const Completion& done);
  Decision await_reboot();
  void call_off(const Verdict& why);

  // recovery.cpp
  void record_new_boot();
  Decision finish_attempt();
  std::optional<Decision> run_stage(Stage stage, Step then);
  std::optional<Decision> check_health();
  void on_health(const Completion& done);
  Decision release();
  void on_release(const Completion& done);
  std::optional<Decision> reboot_if_unhealthy();
  Verdict while_finishing() const;
  Decision end_in_trouble(const Verdict& why);
  Decision close_attempt();
  void add_to_history(Outcome outcome, const std::string& detail);

  Attempt& attempt() { return *state_.attempt; }
  const Attempt& attempt() const { return *state_.attempt; }
  /// Returns whether an order was given after the present step began.
  bool is_new(const Stamp& order) const {
    return order.same_boot(now_) && order.boot > attempt().at.boot;
  }

  const Settings& settings_;
  const Observations& seen_;
  const Stamp& now_;
  State state_;
  Pass pass_;
};

}  // namespace nodelock::reboot
