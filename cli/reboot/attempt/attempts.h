// The part of the planner that does the work: it begins an attempt, takes it from step to step, and
// closes it.
//
// It asks the conditions before each step that cannot be taken back, and tells the needs what has
// been done. It never releases a hold while the node is drained, or is back and not yet checked.
#pragma once

#include "cli/reboot/attempt/attempt.h"

namespace nodelock::reboot {

using rollout::Outcome;
using rollout::PastAttempt;

/// What the health checks have shown outside an attempt.
struct Health {
  std::optional<Stamp> passed;  ///< first in this boot
  std::optional<Stamp> vetted;  ///< an attempt has checked the node in this boot
  std::optional<DatedText> failure;

  bool operator==(const Health&) const = default;
};

struct Attempts {
  std::optional<Attempt> open;
  std::string last_owner;
  std::vector<PastAttempt> history;
  Trouble trouble;
  Overtakes overtakes;
  std::int64_t yields = 0;        ///< how often queued jobs have gone first, for the present need
  bool not_checked = false;       ///< nothing could check the node after its last work
  bool stays_halted = false;      ///< see lift_own_halt()
  bool resumed_by_fleet = false;  ///< and its own lock has not been looked at since
  Health health;
  // Whose history this is. A clone has the entries of its original too.
  std::string handle;
  std::int64_t foreign_history = 0;
  /// The ids of the orders that stood when the last work began or failed. Only another order can be
  /// a person's answer to what came of that work.
  std::vector<std::string> known_orders;

  struct InPass {
    bool has_tried_resume = false;
  };
  PassOnly<InPass> pass;

  const std::string& owner() const {
    return open && !open->is_unplanned() ? open->holds.owner : last_owner;
  }
  bool is_out_of_service() const { return open && open->is_out_of_service(); }
  std::vector<LockName> locks() const {
    return open ? open->holds.locks() : std::vector<LockName>();
  }
  bool operator==(const Attempts&) const = default;
};

/// What this part works with.
struct Context : Situation {
  Attempts& attempts;
  Needs& needs;
  const Conditions& conditions;

  Attempt& attempt() const { return *attempts.open; }
  Trouble& trouble() const { return attempts.trouble; }
  bool owns_attempt() const { return attempts.open && attempt().pass.is_own; }
  /// An attempt keeps to the work that it began for.
  std::optional<Need> need() const;
  Case as_case() const;
};

/// If an attempt is open, the new attempt takes over its holds, and its duty to run the hooks and
/// the health checks. `ready` is the verdict unless other holders may outlast the wait.
Decision begin_attempt(const Context& c, const Verdict& ready);
/// Takes the open attempt on. It may have been closed when this returns.
Next go_on(const Context& c);
/// Takes note of a crash or a boot since the last decision, and of a new `resume`.
void catch_up(const Context& c, bool is_resumed);
void on_completion(const Context& c, const Completion& done);

/// A halt stops reboots, and not the jobs of a healthy node. So the coordinator resumes its own
/// lock if its hold has expired. A node that has no group to be halted stays halted itself.
/// It also resumes the lock for `resume --all`, which cannot reach it.
Next lift_own_halt(const Context& c, bool is_healthy);

/// Adds the open attempt. Without one, it adds an entry for the present need.
void add_to_history(const Context& c, Outcome outcome, const std::string& detail);

}  // namespace nodelock::reboot
