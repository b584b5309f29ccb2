// The one record of what has gone wrong, and what is done about it: failed.d, and backing off.
#pragma once

#include "cli/reboot/inputs/situation.h"

namespace nodelock::reboot {

/// The hooks of one folder, which run in order. A hook that has succeeded is not run again.
struct HookRun {
  std::vector<std::string> hooks_done;

  struct InPass {
    std::set<std::string> failed;
  };
  PassOnly<InPass> hooks_pass;

  /// Returns nullopt once each hook has succeeded, or has failed in this pass.
  Next next_hook(const Situation& at, Stage stage, const Verdict& meanwhile) const;
  void on_hook(const Completion& done);
  bool operator==(const HookRun&) const = default;
};

/// How often something has gone wrong in a row, which decides how long the service waits.
struct FailureStreak {
  std::int64_t count = 0;
  Stamp at;
  Verdict why;

  bool operator==(const FailureStreak&) const = default;
};

void add_to(std::optional<FailureStreak>& streak, const Verdict& why, const Stamp& now);

struct Trouble {
  std::optional<DatedText> last;
  bool stands = false;  ///< nothing has gone well since the last failure
  std::int64_t total = 0;
  std::vector<std::string> announced;    ///< the present failures for which failed.d has run
  std::optional<FailureStreak> aborts;   ///< attempts that were called off after a drain had begun
  std::optional<FailureStreak> repairs;  ///< tries of the attempt's present step

  struct InPass {
    std::optional<Verdict> fresh;  ///< what the pass ends with, once the rest has been tried
    HookRun notices;
    std::optional<BootTime> retry_at;
    std::optional<bool> obeys_back_off;  ///< by default, only the service's periodic passes do
  };
  PassOnly<InPass> pass;

  void record(const Verdict& failure, const Stamp& now);
  /// Returns the last failure, if it stands.
  std::optional<Verdict> standing() const;
  /// For `resume`.
  void clear();

  /// Returns whether this pass is too early. The wait doubles from `first`, up to `most`.
  bool backs_off(const Situation& at, const std::optional<FailureStreak>& streak, Micros first,
                 Micros most);

  bool is_announced(const Verdict& failure) const;
  /// Call this with the verdict that ends the pass. Returns nullopt once failed.d has run for it,
  /// or need not run.
  Next announce(const Situation& at, const Verdict& verdict);

  bool operator==(const Trouble&) const = default;
};

}  // namespace nodelock::reboot
