// The inside of plan(). Each function that returns a Decision goes on until something has to be
// looked at or done.
#pragma once

#include "cli/reboot/planner/plan.h"
#include "protocol/base/back_off.h"
#include "protocol/base/failure.h"
#include "protocol/base/text.h"

namespace nodelock::reboot {

/// Returns how many slots the settings give `lock`, or 0 if it is not the lock of one of the
/// groups.
std::int64_t slots_of(const Settings& settings, const LockName& lock);

/// Returns how long `hold` can still last, if it is renewed as far as its max-hold allows.
Millis longest_life(const HoldInfo& hold);

inline Cause cause_of(const LockName& lock) { return lock.fleet ? Cause::slot : Cause::lock; }

class Planner {
 public:
  Planner(const Settings& settings, Memory memory, const Observations& seen, const Stamp& now);

  Plan make_plan() &&;
  std::vector<Verdict> all_objections() &&;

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
  void take_in_observations();
  void record_findings();
  void on_completion(const Completion& done);
  Decision decide();
  Decision without_attempt();
  std::optional<Decision> next_hook(Stage stage, const Verdict& meanwhile);
  void on_hook(const Completion& done);
  void record_standing(const Decision& decision);
  Decision sleep_until(BootTime until, const std::optional<Verdict>& meanwhile) const;
  BootTime look_again() const;
  void check_invariants(const Action& action) const;

  // failures.cpp
  Verdict with_config_fault(const Verdict& verdict) const;
  Decision fail_without_attempt(const Verdict& failure);
  Decision end_pass(Verdict verdict);
  void record_failure(const Verdict& verdict);
  std::optional<Verdict> last_failure() const;
  bool backs_off(const std::optional<FailureStreak>& back_off, Micros first, Micros most);
  void count(std::optional<FailureStreak>& back_off, const Verdict& why) const;
  void add_to_history(Outcome outcome, const std::string& detail);

  // conditions.cpp
  const RebootRequest* request() const;
  std::optional<Need> need() const;
  Judgement judge() const;
  std::optional<Verdict> quick_objection() const;

  // timing.cpp
  std::vector<Verdict> objections_of_time(const Need& need) const;
  std::optional<Verdict> wrong_clock(const Need& need) const;
  std::optional<Verdict> pause_objection() const;
  std::optional<Verdict> fleet_pause_objection() const;
  std::optional<Verdict> freeze_objection() const;
  std::optional<Verdict> window_objection() const;
  std::string too_close(std::string_view what, WallTime end) const;
  std::optional<WallTime> jittered_start(const Need& need) const;
  Micros delay_left() const;
  Millis time_that_fits() const;
  Millis time_to_wait() const;
  Micros interval_left() const;

  // obstacles.cpp
  Action look_at_locks() const;
  std::optional<Verdict> halt_among(bool only_own) const;
  std::optional<Verdict> lock_obstacle() const;
  std::optional<Verdict> long_hold(const LockName& lock, const LockView& view) const;
  std::optional<Verdict> full_group(std::optional<Millis> after_waiting) const;
  std::optional<Verdict> outlasting_holders() const;
  Verdict while_waiting_for(const LockName& lock) const;
  bool holds(const LockView& view) const;
  std::optional<Decision> obey_fleet_resume() const;

  // refusals.cpp
  Verdict refusal(const LockName& lock, const Error& error) const;
  std::optional<Verdict> refused_terms(const LockName& lock, const LockView& view) const;
  std::optional<Verdict> cut_short(const HoldInfo& hold) const;

  // locking.cpp
  Decision take_locks();
  bool queues_in_order() const;
  std::vector<LockName> locks_wanted() const;
  std::optional<Decision> choose();
  Decision ask_for(const LockName& lock);
  Decision sleep_before_next_try(const Verdict& why);
  void on_grant(const Completion& done);

  // attempt.cpp
  Decision begin_attempt(const Verdict& verdict);
  void enter(Step step);
  std::optional<Verdict> reason_to_stop() const;
  Decision prepare();
  void on_renewal(const Completion& done);
  Decision take_last_look();
  void on_reboot_command(const Completion& done);
  Decision await_reboot();
  void call_off(const Verdict& why);
  Decision abort_for(const Verdict& why);

  // recovery.cpp
  void record_new_boot();
  Decision finish_attempt();
  std::optional<Decision> run_stage(Stage stage, Step then);
  std::optional<Decision> check_health();
  void on_health(const Completion& done);
  bool is_unhealthy() const;
  Decision release();
  void on_release(const Completion& done);
  std::optional<Decision> reboot_if_unhealthy();
  Verdict while_finishing() const;
  Decision end_in_trouble(const Verdict& why);
  Decision close_attempt();

  bool reports_only() const { return pass_.purpose == Purpose::report_only; }
  /// Returns whether this pass began the attempt.
  bool owns_attempt() const { return pass_.phase != Phase::outside; }
  Attempt& attempt() { return *state_.attempt; }
  const Attempt& attempt() const { return *state_.attempt; }
  /// Returns whether an order was given after the present step began.
  bool is_new(const Stamp& order) const {
    return order.same_boot(now_) && order.boot > attempt().at.boot;
  }

  const Settings& settings_;
  const Observations& seen_;
  Stamp now_;
  State state_;
  Pass pass_;
};

}  // namespace nodelock::reboot
