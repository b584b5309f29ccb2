// The inside of plan(). Each function that returns a Decision goes on until something has to be
// looked at or done.
#pragma once

#include "cli/reboot/planner/plan.h"
#include "cli/rollout/slots/precedence.h"
#include "protocol/base/back_off.h"
#include "protocol/base/failure.h"
#include "protocol/base/text.h"

namespace nodelock::reboot {

/// Returns the group that `lock` is the lock of, or null.
const Group* group_of(const Settings& settings, const LockName& lock);

/// "db is held by db1, db2"
std::string short_holders(std::string_view name, const std::vector<HoldInfo>& holds);

/// Returns whether `hold` may still be in the way after `wait`.
bool may_outlast(const HoldInfo& hold, Millis wait);

/// Returns how long `hold` can still last, if it is renewed as far as its max-hold allows.
Millis longest_life(const HoldInfo& hold);

/// Returns the short name by which rows and requests tell one boot from another.
std::string name_of_boot(const Stamp& start);

inline Cause cause_of(const LockName& lock) { return lock.fleet ? Cause::slot : Cause::lock; }

class Planner {
 public:
  Planner(const Settings& settings, Memory memory, const Observations& seen, const Stamp& now);

  Plan make_plan() &&;
  std::vector<Verdict> all_objections() &&;
  std::optional<Verdict> refused_terms(const LockName& lock, const LockView& view) const;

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

  // needs.cpp
  const RebootRequest* request() const;
  std::vector<Need> single_needs() const;
  std::optional<Need> need() const;
  const FleetOrders* known_orders() const;
  const FleetOrders& fleet_orders() const;
  WallTime waiting_since(const Need& need) const;
  rollout::Addressee addressee() const;
  bool must_ask_for_requests() const;
  void record_boot();
  void record_requests();
  void finish_requests(bool failed);

  // conditions.cpp
  Judgement judge() const;
  Judgement judge_fleet() const;
  std::optional<Verdict> cannot_ask(const std::optional<Error>& error,
                                    std::string_view question) const;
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
  std::optional<Verdict> outlasting_holders() const;
  Verdict while_waiting_for(const LockName& lock) const;
  bool holds(const LockView& view) const;
  std::optional<Decision> obey_fleet_resume() const;

  // groups.cpp
  bool is_down() const;
  rollout::Census census() const;
  std::optional<rollout::Room> room_in(const LockName& lock, const LockView& view) const;
  std::optional<Verdict> full_group(std::optional<Millis> after_waiting) const;
  std::optional<Verdict> crowded_group() const;
  bool can_queue() const;
  std::optional<Decision> yield_to_seniors(bool is_full);
  std::vector<rollout::Look> looks_to_ask_for() const;
  std::optional<Decision> ask_to_look() const;
  void on_asked_to_look(const Completion& done);
  rollout::Predecessors predecessors() const;
  std::optional<Verdict> after_objection() const;

  // report.cpp
  rollout::Report report_of(const Decision& decision) const;
  rollout::Row row_of(const Verdict& verdict) const;
  std::optional<WallTime> turn_of(const Verdict& verdict) const;
  std::optional<rollout::Listening> listening_for(const std::optional<Verdict>& verdict) const;
  std::optional<Decision> post_row(Notice notice, const Verdict& meanwhile) const;
  void on_row_posted(const Completion& done);

  // acting.cpp
  Decision begin_action();
  Decision run_action();
  void end_action(const std::optional<Verdict>& failure);
  Verdict interrupted_action() const;
  std::optional<Decision> await_word_on_action();
  void accept_failed_action();

  // soak.cpp
  std::optional<Decision> soak();
  Verdict while_soaking() const;

  // refusals.cpp
  Verdict refusal(const LockName& lock, const Error& error) const;
  Millis least_after_renewal() const;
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
  Verdict while_preparing() const;
  std::optional<Decision> commit();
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
  std::optional<Decision> next_check() const;
  void on_health(const Completion& done);
  bool is_unhealthy() const;
  Decision release();
  Decision release_of(const LockName& lock) const;
  void on_release(const Completion& done);
  std::optional<Decision> reboot_if_unhealthy();
  Verdict while_finishing() const;
  bool is_told_to_try_again(const Need& needed) const;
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
