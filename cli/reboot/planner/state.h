// What nodelock-reboot remembers: the coordinator's state, and the orders that people have given.
#pragma once

#include <algorithm>
#include <optional>
#include <string>
#include <vector>

#include "cli/rollout/nodes/rows.h"
#include "cli/rollout/nodes/stamp.h"
#include "cli/rollout/nodes/verdict.h"

namespace nodelock::reboot {

struct RebootRequest {
  Stamp at;
  std::string reason;
  bool now = false;
  std::optional<WallTime> first_given;  ///< if this order repeats an earlier one
  std::string by;
  // Only for an action, which has a file of its own, so that no older version takes it for a
  // reboot.
  std::string action;
  std::string id;
};

struct Pause {
  Stamp at;
  Millis length{};
  std::string reason;

  Micros left(const Stamp& now) const { return length - at.age(now); }
};

/// How far an attempt has got. Each step is stored before its work begins.
enum class Step : std::uint8_t {
  locking,
  preparing,  ///< pre-reboot.d, the delay, and the renewal of the holds
  rebooting,  ///< the last look at every condition, and the reboot command
  acting,     ///< the action, in place of the reboot command
  aborting,   ///< abort.d
  returned,   ///< post-reboot.d
  checking,
  healthy,  ///< healthy.d
  soaking,
  releasing,
};

constexpr auto names_of(Step) {
  return words("locking", "preparing", "rebooting", "acting", "aborting", "returned", "checking",
               "healthy", "soaking", "releasing");
}

constexpr Step released_word(Step step) {
  return step == Step::acting ? Step::rebooting : step == Step::soaking ? Step::checking : step;
}

/// How often something has gone wrong in a row, which decides how long the service waits.
struct FailureStreak {
  std::int64_t count = 0;
  Stamp at;
  Verdict why;

  bool operator==(const FailureStreak&) const = default;
};

struct Attempt {
  Step step = Step::locking;
  Stamp at;  ///< when the step began
  std::optional<Stamp> began;
  std::string reason;
  std::string kernel;
  std::string by;
  std::string action;                 ///< empty for a reboot
  std::vector<std::string> requests;  ///< the ids of those that it answers

  std::string owner;
  std::string lock;
  Token token = 0;
  std::vector<std::string> slots;  ///< each is stored before it is asked for
  Millis ttl{};

  std::vector<std::string> hooks_done;  ///< in this step
  std::optional<Stamp> hooks_ended;
  bool for_sentinel = false;
  bool drained =
      false;  ///< pre-reboot.d has begun, and neither abort.d nor post-reboot.d has succeeded
  bool booted = false;  ///< the node has booted or run its action, so it needs a check
  std::optional<Verdict> called_off;
  std::optional<FailureStreak> repairs;
  /// The reboot command had not been run when this was stored. No sync may come between the last
  /// look and the command, so a separate file says whether it has been run since.
  bool in_last_look = false;
  std::optional<Verdict> failing_check;  ///< a health check that has failed within the health-wait

  bool began_down = false;  ///< it has taken over from an attempt that left the node out of service
  std::optional<Stamp> left_at;      ///< when the node was taken out of service
  std::optional<Stamp> returned_at;  ///< when it was back from its reboot or its action
  std::optional<Stamp> healthy_at;
  std::optional<Millis> out_of_service;
  bool late = false;                      ///< a hold has run out before its release
  std::optional<Verdict> action_failure;  ///< until a person says how to go on
  std::optional<WallTime> known_resume;   ///< the fleet's last order to resume before the action

  /// The step, as one of the five that format 1 began with. `status --json` shows this too.
  Step phase() const {
    if (step == Step::aborting) return Step::preparing;
    if (step == Step::releasing && !booted) return Step::locking;
    return std::min(released_word(step), Step::checking);
  }
  bool operator==(const Attempt&) const = default;
};

using rollout::Outcome;
using rollout::PastAttempt;

struct DatedText {
  Stamp at;
  std::string text;
  std::optional<Cause> cause;
  std::string output;
  std::optional<Code> code;

  bool operator==(const DatedText&) const = default;
};

struct RunningHook {
  std::string path;
  Stamp since;

  bool operator==(const RunningHook&) const = default;
};

/// What the sentinel and the blockers last said, also for users who cannot ask them.
struct Findings {
  Stamp at;
  std::optional<Stamp> needed_since;
  std::string sentinel_failure;
  std::string blocked;
  std::string blocker_output;
  bool inhibited = false;             ///< `blocked` is about an inhibitor of systemd
  std::optional<std::string> reason;  ///< as in Sentinel

  bool operator==(const Findings&) const = default;
};

/// The process that last used the state folder as a coordinator.
struct CoordinatorProcess {
  std::string boot_id;
  std::int32_t pid = 0;
  std::int64_t start_ticks = 0;
  bool service = false;

  bool operator==(const CoordinatorProcess&) const = default;
};

/// A request with an id that must not be carried out again.
struct FinishedRequest {
  std::string id;
  bool failed = false;
  bool proven = false;  ///< the node has been healthy since

  bool operator==(const FinishedRequest&) const = default;
};

struct State {
  std::optional<Attempt> attempt;
  std::string last_owner;
  std::vector<PastAttempt> history;
  Findings findings;
  NodeState standing = NodeState::idle;
  std::optional<WallTime> standing_since;
  std::optional<DatedText> last_pass;
  std::optional<DatedText> last_reboot;
  std::optional<Stamp>
      answered_request;  ///< it has had its reboot, even if its file is still there

  std::optional<DatedText> last_failure;
  bool failing = false;  ///< nothing has gone well since last_failure
  std::int64_t failures = 0;
  std::vector<std::string> announced;  ///< the present failures for which failed.d has run
  std::optional<Stamp> last_resume;    ///< the order that has been carried out

  std::optional<FailureStreak>
      back_off;                ///< of attempts that were called off after pre-reboot.d had begun
  std::int64_t repeats = 0;    ///< reboots in a row that have not cleared the sentinel
  std::int64_t overtaken = 0;  ///< how often others got a slot while this node waited
  Token newest_slot_token = 0;

  std::vector<FinishedRequest> finished;
  std::vector<rollout::Look> looked;       ///< the orders to look that it has obeyed
  std::vector<rollout::Look> asked_looks;  ///< that it has given to the groups which go first,
  std::optional<WallTime> asked_for_need;  ///< for the need that arose at this time
  std::optional<Stamp> boot;               ///< when the present boot began

  std::optional<WallTime> highest_time;  ///< that the wall clock has shown
  std::optional<Stamp> clock_behind_since;

  std::optional<CoordinatorProcess> coordinator;
  std::optional<RunningHook> running_hook;

  bool operator==(const State&) const = default;
};

}  // namespace nodelock::reboot
