// Whether a reboot is needed, and whether it is allowed. Nothing here changes anything.
#pragma once

#include <optional>
#include <string>

#include "cli/reboot/runner.h"
#include "cli/reboot/settings.h"
#include "cli/reboot/state.h"

namespace nodelock::reboot {

struct Need {
  std::string reason;
  WallTime since;
  bool urgent = false;  ///< `request --now`
};

class Conditions {
 public:
  Conditions(const Settings& settings, const StateDir& folder, const State& state, Runner& runner);

  // These may run commands, and keep what they said in `findings`.
  void ask_sentinel();
  void ask_blockers();

  /// By the request, the sentinel file, or what the sentinel command last said.
  std::optional<Need> need() const;
  /// What forbids a reboot now, blockers aside.
  std::optional<std::string> objection(const Need& need) const;
  /// How long a wait for a lock may last: never past the window, or into a freeze.
  Millis time_to_wait(const Need& need) const;
  /// When an objection may next lift by itself.
  std::optional<WallTime> next_chance() const;

  Findings findings;

 private:
  Micros interval_left() const;

  const Settings& settings_;
  const StateDir& folder_;
  const State& state_;
  Runner& runner_;
};

}  // namespace nodelock::reboot
