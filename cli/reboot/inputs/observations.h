// All that the planner knows of the world, and all that it can ask to have done.
#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "cli/rollout/nodes/verdict.h"
#include "cli/rollout/report/reporter.h"

namespace nodelock::reboot {

using rollout::Cause;
using rollout::NodeState;
using rollout::Order;
using rollout::OrderKind;
using rollout::Orders;
using rollout::Picture;
using rollout::Stamp;
using rollout::Transcript;
using rollout::Verdict;

struct LockName {
  bool fleet = false;
  std::string name;

  auto operator<=>(const LockName&) const = default;
};

/// A folder of hooks.
enum class Stage : std::uint8_t { pre_reboot, post_reboot, healthy, abort, failed };

constexpr auto names_of(Stage) {
  return words("pre-reboot", "post-reboot", "healthy", "abort", "failed");
}

/// What the planner wants to have done next.
struct Effect {
  enum class Kind : std::uint8_t {
    // These only look, and add to the observations.
    ask_sentinel,
    ask_blockers,
    ask_last_if,
    ask_fleet,
    ask_awaited_row,  ///< `subject` is its id
    ask_rows,         ///< rows that are no older than `span` will do
    look_at_locks,
    list_services,
    list_hooks,
    // These have a Completion.
    take_lock,
    renew_locks,
    extend_holds,  ///< once, by their owner
    release_lock,
    resume_lock,
    run_hook,
    check_health,  ///< without a `subject`, the default check
    reboot,
    run_action,
    post_row,  ///< waits until the store has the row
    ask_to_look,
    remove_spent_orders,
    sleep,
    end_pass,
  };

  Kind kind = Kind::end_pass;
  std::vector<LockName> locks;
  Stage stage = Stage::pre_reboot;
  std::string subject;             ///< a hook's path, a command line, or the reason for a release
  Millis span{};                   ///< a wait, a sleep, or the delay of a release
  std::optional<Verdict> failure;  ///< for the hooks of abort.d and failed.d
  std::int64_t slots = 1;          ///< for the lock of a group
  std::vector<rollout::Look> looks;
  std::string node;  ///< that a failure is about, if it is not this node

  bool only_looks() const { return kind <= Kind::list_hooks; }
  bool is_same_work(const Effect& other) const {
    return kind == other.kind && locks == other.locks && subject == other.subject;
  }
};

/// How an effect went.
struct Completion {
  Effect effect;
  std::optional<Error> error;  ///< for a command, the message is like "exited with 3"
  Transcript output;
  std::vector<HoldInfo> holds;  ///< that were granted or renewed
  bool postponed = false;  ///< the reboot command was not run, because an order was being given
  bool never_ran = false;  ///< the command could not be started
  bool ended_by_shutdown = false;  ///< it died of a signal that a shutdown sends
  bool not_checked = false;        ///< no systemd has answered the default health check
  bool had_expired = false;        ///< the hold that was to be released
};

struct Sentinel {
  bool needed = false;
  std::optional<WallTime> since;
  std::string failure;
  std::string reason;  ///< if the settings do not tell what has asked
  std::string kernel;  ///< the release that the next boot should run, if a kernel asks
  std::optional<WallTime>
      asked_dnf_for;  ///< the change of rpm's database that this answer is about
};

struct Blockers {
  std::string objection;  ///< empty if there is none
  Transcript output;
  bool inhibitor = false;
  std::string broken_install;  ///< why the node may not boot; an action may still run

  bool operator==(const Blockers&) const = default;
};

/// What the default health check compares with.
struct Services {
  bool has_systemd = false;
  std::vector<std::string> running;

  bool operator==(const Services&) const = default;
};

struct LockView {
  // The agent's answer to `status`.
  std::optional<Error> error;
  LockStatus status;
  // Its answer to dry_run_of().
  std::optional<Error> refusal;
  std::optional<Millis> max_hold;

  bool is(Code code) const { return error && error->code == code; }
  /// Returns whether the agent has said how the lock stands: held, free or halted.
  bool is_known() const { return !error || is(Code::not_held) || is(Code::halted); }
};

struct LastIf {
  bool goes_last = false;
  std::string failure;
};

/// A round of the health checks that run beside all else.
struct HealthRound {
  std::optional<Verdict> failure;
};

struct HookList {
  std::vector<std::string> paths;
  std::string failure;
};

/// What takes time to find out. It is forgotten at each wait and each hook.
struct Answers {
  std::optional<Sentinel> sentinel;
  std::optional<Blockers> blockers;
  std::optional<Services> services;
  std::optional<std::map<LockName, LockView>> locks;
  std::optional<LastIf> last_if;
  std::shared_ptr<const Picture> rows;
  std::shared_ptr<const Picture> awaited_row;
  std::shared_ptr<const Orders> fleet;
};

struct Observations {
  // These are observed anew before each decision.
  std::string config_fault;                 ///< if set, the settings are the last good ones
  bool settings_unknown = false;            ///< there are no last good ones
  std::int64_t settings_version = 0;        ///< rises whenever the settings change
  std::optional<BootTime> config_still_at;  ///< set while the config file has not stood still
  bool ordinary_user = false;               ///< the agent would treat the coordinator differently
  Orders orders;                            ///< those that were given on this node
  std::optional<Sentinel> sentinel_file;    ///< if the sentinel is one file
  std::optional<Stamp> command_run_for;  ///< `at` of the last attempt that ran the reboot command
  std::string lost_hold;                 ///< why a hold that was being renewed is gone, if one is
  std::shared_ptr<const Orders> fleet;   ///< as last read, if they ever were
  rollout::Identity identity;
  std::int64_t slot_news = 0;         ///< as the Listener counts it
  std::optional<HealthRound> health;  ///< the last one, while the health is being watched
  std::vector<std::string> actions;   ///< the names of those that can be run
  bool terminating = false;
  std::string kernel;
  BootTime init_started;    ///< a container has the boot clock of its host
  double jitter_share = 0;  ///< this node's own, from 0 to 1
  std::uint64_t random = 0;

  Answers answers;
  bool has_asked_fleet = false;  ///< in this pass
  std::map<Stage, HookList> hooks;
  std::optional<Completion> completion;  ///< of the last effect
  std::string storage_fault;             ///< why the state could not be stored in this pass
};

}  // namespace nodelock::reboot
