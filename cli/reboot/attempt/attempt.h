// An attempt: all that is done for one piece of work. Each step is stored before its work
// begins, so that the attempt outlasts a crash and the reboot itself.
#pragma once

#include "cli/reboot/attempt/seeking.h"
#include "cli/reboot/attempt/trouble.h"

namespace nodelock::reboot {

/// Gets every lock, and tells the fleet that the node leaves.
struct Locking {
  struct InPass {
    Seeking seeking;
    bool is_leaving = false;  ///< it has every lock, and its row says that it is out of service
    bool has_posted = false;
  };
  PassOnly<InPass> pass;

  bool operator==(const Locking&) const = default;
};

/// Runs pre-reboot.d, waits for the reboot-delay, and renews the holds.
struct Preparing : HookRun {
  struct InPass {
    bool has_posted = false;
  };
  PassOnly<InPass> pass;

  bool operator==(const Preparing&) const = default;
};

/// Takes the last look at every condition, runs the reboot command, and waits for the reboot.
struct Rebooting {
  /// The reboot command had not been run when this was stored. No sync may come between the last
  /// look and the command, so a separate file says whether it has been run since.
  bool in_last_look = false;

  struct InPass {
    bool is_stored = false;
    BootTime sleep_until;
    std::optional<Verdict> ending;  ///< set once the command has been run
  };
  PassOnly<InPass> pass;

  bool operator==(const Rebooting&) const = default;
};

/// Runs the action. It is stored as begun before it runs, so it never runs twice.
struct Acting {
  struct InPass {
    std::string path;
    bool is_stored = false;
  };
  PassOnly<InPass> pass;

  bool operator==(const Acting&) const = default;
};

/// Keeps the holds until a person has said how to go on.
struct ActionFailed {
  Verdict failure;

  bool operator==(const ActionFailed&) const = default;
};

/// Stays out of service, through any number of boots, until a person ends the maintenance.
struct Maintaining {
  struct InPass {
    std::optional<std::string> extended_for;  ///< the id of the order, or "" for the end
    std::string trouble;                      ///< why the holds could not be extended
  };
  PassOnly<InPass> pass;

  bool operator==(const Maintaining&) const = default;
};

// These run abort.d, post-reboot.d and healthy.d.
struct Aborting : HookRun {};
struct Returned : HookRun {};
struct Healthy : HookRun {};

struct WithChecks {
  std::optional<Verdict> failing_check;  ///< a health check that has failed within the health-wait

  bool operator==(const WithChecks&) const = default;
};

struct Checking : WithChecks {};

/// The healthy node keeps its slots for a while, and goes on checking.
struct Soaking : WithChecks {
  struct InPass {
    bool has_released_lock = false;
    BootTime extend_at;
  };
  PassOnly<InPass> pass;

  bool operator==(const Soaking&) const = default;
};

struct Releasing {
  struct InPass {
    std::set<LockName> tried;
    bool has_posted = false;
  };
  PassOnly<InPass> pass;

  bool operator==(const Releasing&) const = default;
};

using Step = std::variant<Locking, Preparing, Rebooting, Acting, ActionFailed, Maintaining,
                          Aborting, Returned, Checking, Healthy, Soaking, Releasing>;

/// In the order of Step.
enum class StepName : std::uint8_t {
  locking,
  preparing,
  rebooting,
  acting,
  action_failed,
  maintaining,
  aborting,
  returned,
  checking,
  healthy,
  soaking,
  releasing,
};

constexpr auto names_of(StepName) {
  return words("locking", "preparing", "rebooting", "acting", "action_failed", "maintaining",
               "aborting", "returned", "checking", "healthy", "soaking", "releasing");
}

inline StepName name_of_step(const Step& step) { return static_cast<StepName>(step.index()); }
Step step_named(StepName name);

/// Returns the step if it is a `Part`, or has one as its base. Returns null otherwise.
template <class Part>
Part* part_of(auto& step) {
  return std::visit(
      []<class Each>(Each& each) -> Part* {
        if constexpr (std::is_base_of_v<Part, Each>) return &each;
        return nullptr;
      },
      step);
}

struct Attempt {
  Step step;
  Stamp at;  ///< when the step began
  std::optional<Stamp> began;

  // The work.
  std::string reason;
  std::string by;
  Work work;
  std::vector<std::string> requests;  ///< the ids of those that it answers
  std::string for_kernel;             ///< the release that the reboot is meant to bring, if any
  // What ran before it.
  std::string kernel;
  Services services;
  Holds holds;

  // What it has done to the node.
  bool drained = false;     ///< pre-reboot.d has begun, and has not been undone
  bool came_back = false;   ///< the node has booted or has run its action, so it needs a check
  bool began_down = false;  ///< it has taken over from an attempt that left the node out of service
  std::optional<Stamp> hooks_ended;  ///< those of pre-reboot.d; the reboot-delay counts from then
  std::optional<Verdict> called_off;

  // For the history.
  std::optional<Stamp> left_at;  ///< when the node was taken out of service
  std::optional<Stamp> returned_at;
  std::optional<Stamp> healthy_at;
  std::optional<Millis> out_of_service;
  bool was_forgotten = false;  ///< the node has lost its state, and knows it only from its row
  bool late = false;           ///< a hold has run out before its release

  struct InPass {
    bool is_own = false;                   ///< this pass has begun the attempt
    std::optional<WallTime> committed_at;  ///< from then on, its row says that it reboots
    std::set<std::string> checks_passed;
    std::optional<BootTime> checking_since;
    BootTime next_check_at;
    std::map<LockName, Millis> longest_delays;  ///< of a release, where an agent has refused more
    std::vector<std::string> refused_retry;     ///< requests for which the node may not try again
  };
  PassOnly<InPass> pass;

  template <class... Steps>
  bool is() const {
    return (std::holds_alternative<Steps>(step) || ...);
  }
  bool is_out_of_service() const { return drained || came_back; }
  /// Returns whether it only checks a boot that the coordinator did not make. It has no holds.
  bool is_unplanned() const { return holds.owner.empty(); }
  /// As in "the node has rebooted".
  std::string deed() const;
  bool has_succeeded() const { return came_back && !called_off; }
  /// Returns whether the reboot command has been run, and no reboot has come yet.
  bool awaits_reboot(const std::optional<Stamp>& command_run_for, const Stamp& now) const;
  /// Returns whether the node is back from this attempt's reboot, which is not on record yet.
  bool has_just_rebooted(const Stamp& now) const;
  /// Returns the step as `status --json` shows it.
  StepName phase() const;

  /// Aborts the program if the table of transitions does not allow `next`.
  void enter(Step next, const Stamp& now);
  void forget_pass();

  bool operator==(const Attempt&) const = default;
};

}  // namespace nodelock::reboot
