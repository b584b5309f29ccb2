// What asks for work: the sentinel, the uptime, and the requests of this node and of the fleet.
//
// This part says what is needed, and remembers what has been done about it. It knows nothing of
// whether the work is allowed, or of how far an attempt has got.
#pragma once

#include "cli/reboot/needs/requests.h"

namespace nodelock::reboot {

/// A reboot, an action or a maintenance.
struct Work {
  std::string action;
  bool is_maintenance = false;

  bool is_reboot() const { return action.empty() && !is_maintenance; }
  auto operator<=>(const Work&) const = default;
};

/// One piece of work, and all that asks for it.
struct Need {
  std::string reason;
  WallTime since;
  Micros age{};         ///< unlike `since`, this is right even if the wall clock is wrong
  bool urgent = false;  ///< `request --now`
  std::string by;
  Work work;
  std::vector<std::string> requests;  ///< their ids

  bool is_requested() const { return !requests.empty(); }
};

/// What the sentinel and the blockers last said, also for users who cannot ask them.
struct Findings {
  Stamp at;
  std::optional<Stamp> needed_since;
  std::string sentinel_failure;
  // These are as in Sentinel.
  std::optional<std::string> reason;
  std::string kernel;
  std::optional<WallTime> asked_dnf_for;
  Blockers blockers;
  bool goes_last = false;

  Sentinel sentinel() const {
    return {needed_since.has_value(), {},     sentinel_failure,
            reason.value_or(""),      kernel, asked_dnf_for};
  }
  bool operator==(const Findings&) const = default;
};

struct Needs {
  Findings findings;
  std::optional<Stamp> boot;       ///< when the present boot began
  std::optional<Stamp> cold_boot;  ///< when the running kernel was booted
  std::optional<DatedText> last_reboot;
  std::int64_t repeats = 0;   ///< reboots in a row that have not cleared the need
  std::string missed_kernel;  ///< the node has rebooted for this release, and does not run it
  std::string kernel;         ///< that runs in `boot`
  Requests requests;
  std::vector<rollout::Look> looked;  ///< the orders to look that the node has obeyed

  struct InPass {
    std::optional<std::vector<rollout::Look>> looks;  ///< the orders from before the pass began
  };
  PassOnly<InPass> pass;

  /// Returns the work that comes first: a maintenance, --now, then the other requests by their age,
  /// and then the sentinel. A request that is not among the `known` goes before all those.
  std::optional<Need> first(const Situation& at,
                            const std::vector<std::string>* known = nullptr) const;
  std::optional<Need> of_work(const Situation& at, const Work& work) const;
  /// A sentinel that a reboot has not cleared must not put its node first in line again.
  WallTime waiting_since(const Need& need) const;
  /// Returns the short name by which rows and requests tell one boot from another.
  std::string name_of_boot() const;

  /// Call this before each decision. `last_active` is the latest moment that the state knows of.
  /// `has_run_command` says whether an attempt has got as far as its reboot command.
  void take_in(const Situation& at, const std::optional<Stamp>& last_active, bool has_run_command);
  /// The node has looked at its sentinel, and has no attempt open.
  void record_look() { looked = *pass.looks; }
  /// The node ran the kernel `before`, and has booted while the kernel `wanted` asked for that.
  void record_kernel(const Situation& at, const std::string& before, const std::string& wanted);
  /// The node is back from the reboot that it decided on at `intent`.
  void record_reboot(const Situation& at, const Stamp& intent, const std::string& reason);

  bool operator==(const Needs&) const = default;
};

/// Returns whether a request of this node came before the reboot that was decided on at `intent`.
bool precedes_reboot(const Order& request, const Stamp& intent, const Stamp& now);

}  // namespace nodelock::reboot
