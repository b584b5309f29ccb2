// The planner: (settings, state, observations, now) -> (state, verdict, action, when to look
// again).
//
// It does no I/O and reads no clock. The service, --once, --dry-run and status all go by it.
#pragma once

#include <set>

#include "cli/reboot/planner/observations.h"
#include "cli/reboot/planner/settings.h"
#include "cli/rollout/slots/seniority.h"

namespace nodelock::reboot {

/// Why a pass is made.
enum class Trigger : std::uint8_t {
  period,   ///< the service's own timer; only this kind of pass obeys a back-off
  order,    ///< an order or a signal to the service, or its start
  once,     ///< --once
  closing,  ///< `cancel` or `resume` closes an attempt, and must begin no other
};

enum class Purpose : std::uint8_t { act, report_only };

/// How far this pass has got with an attempt that it began itself. Any phase can lead to
/// `finishing`.
///
///   outside -> choosing -> asking -> preparing -> storing_intent -> last_look -> finishing
///                  ^          |                                        |
///                  giving_back                                  storing_action -> acting
enum class Phase : std::uint8_t {
  outside,         ///< it has begun none; an open attempt is an earlier pass's
  choosing,        ///< it looks at the locks, and sleeps until they are worth asking for
  asking,          ///< it asks for one lock after the other
  giving_back,     ///< a slot was taken, so it releases what it has
  preparing,       ///< it holds every lock, runs pre-reboot.d, and renews the holds
  storing_intent,  ///< the last sync before the reboot
  last_look,       ///< it checks every condition, and stores nothing until the command has run
  storing_action,  ///< the sync that keeps an action from being run twice
  acting,
  finishing,  ///< the command has been run, or the reboot is called off
};

/// What the fleet must have been told before the node goes on.
enum class Notice : std::uint8_t { none, drain, reboot, release };

/// What one pass remembers from one decision to the next. A crash loses it.
struct Pass {
  Trigger trigger = Trigger::once;
  Purpose purpose = Purpose::act;
  Phase phase = Phase::outside;

  BootTime waiting_since;
  std::set<LockName> held;
  std::int64_t polls = 0;
  BootTime sleep_until;
  std::optional<Verdict> waiting_for;
  std::map<LockName, std::int64_t> slots;  ///< the number to ask each group's lock with
  BootTime last_seen_full;
  std::set<std::string> served;  ///< the nodes that it has seen with a slot
  Millis row_period = rollout::least_row_period;
  bool is_near_its_turn = true;

  std::optional<std::vector<rollout::Look>> looks;  ///< the orders to look from before it began
  bool has_asked_to_look = false;
  std::optional<Error> cannot_ask_to_look;
  bool is_leaving = false;  ///< it has every lock, and its row says that it is out of service
  Notice posted = Notice::none;
  std::optional<WallTime> committed_at;  ///< from then on, its row says that it reboots
  std::string action_path;
  BootTime extend_at;

  std::set<std::string> hooks_tried;  ///< those that are not run again in this pass
  std::set<LockName> locks_tried;
  std::map<LockName, Millis> longest_delays;  ///< of a release, where an agent has refused more
  std::set<std::string> checks_passed;
  std::optional<BootTime> checking_since;
  std::string refused_retry;       ///< the requests for which an unhealthy node cannot reboot
  std::optional<Verdict> trouble;  ///< what the pass ends with, once the rest has been tried
  std::optional<Verdict> result;   ///< set when nothing is left to do but failed.d
  std::optional<BootTime> retry_at;

  bool is_service() const { return trigger == Trigger::period || trigger == Trigger::order; }
};

struct Memory {
  State state;
  Pass pass;
};

struct Need {
  std::string reason;
  WallTime since;
  Micros age{};         ///< unlike `since`, this is right even if the wall clock is wrong
  bool urgent = false;  ///< `request --now`
  bool requested = false;
  std::string by;
  std::string action;                 ///< empty for a reboot
  std::vector<std::string> requests;  ///< the ids of those that have one
  Micros youngest = Micros::max();    ///< the age of the last of those
};

struct Plan {
  Memory memory;
  Action action;
  std::optional<Verdict> verdict;  ///< may be missing while the action only looks
  std::optional<Need> need;
  BootTime look_again;  ///< at the end of a pass: when the service makes the next one
  rollout::Report report;

  /// Returns whether the state must be stored before the action begins.
  bool stores_first() const {
    return memory.pass.phase != Phase::last_look ||
           !(action.only_looks() || action.kind == Action::Kind::reboot);
  }
};

Plan plan(const Settings& settings, Memory memory, const Observations& seen, const Stamp& now);

/// Returns every pause, freeze and other condition of time that is against a needed reboot.
std::vector<Verdict> objections(const Settings& settings, const State& state,
                                const Observations& seen, const Stamp& now);

/// Returns why the agent would refuse the settings for `lock`, which has been looked at.
std::optional<Verdict> refusal_of(const Settings& settings, const LockName& lock,
                                  const Observations& seen, const Stamp& now);

/// Returns whether the reboot command of the open attempt has been run, and no reboot has come yet.
bool awaits_reboot(const State& state, const std::optional<Stamp>& command_run_for,
                   const Stamp& now);

/// Returns whether `request` has been answered by a reboot, or is about to be marked so.
bool has_had_its_reboot(const RebootRequest& request, const State& state, const Stamp& now);

/// Returns the record of a request that has been carried out, or null.
const FinishedRequest* finished_request(const State& state, const std::string& id);

/// Returns whether the pause is over for certain, and yet would seem to be on again after a boot.
bool is_spent(const Pause& pause, const Stamp& now);

/// The node's own lock and those of its groups, as the settings and the attempt name them.
std::vector<LockName> locks_of(const Settings& settings, const State& state);

/// The request of a take_lock action.
Acquire request_of(const Settings& settings, const Action& action, const Attempt& attempt);

/// The request that finds out whether the agent accepts the settings for `lock`.
Acquire dry_run_of(const Settings& settings, const LockName& lock);

/// Returns whether `view` shows a halt that `nodelock-reboot resume` may end.
bool is_own_halt(const LockName& lock, const LockView& view, const State& state);

}  // namespace nodelock::reboot
