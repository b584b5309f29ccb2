// Runs the health checks again and again, beside whatever else the coordinator does.
#pragma once

#include "cli/reboot/inputs/settings.h"
#include "cli/reboot/service/exit.h"
#include "cli/reboot/service/hook_guardian.h"

namespace nodelock::reboot {

class HealthWatch {
 public:
  /// Null stops the watch, and forgets what it has found.
  void follow(const Settings* settings);
  /// Call this when a descriptor is ready, and at least every second. It never waits.
  void step();
  std::vector<int> descriptors() const;

  const std::optional<HealthRound>& last_round() const { return last_round_; }
  /// Returns whether a round has ended otherwise than the one before, since the last call.
  bool take_change() { return std::exchange(has_changed_, false); }

 private:
  void end_round(const std::optional<Verdict>& failure);

  std::vector<std::string> checks_;
  Millis timeout_{};
  Millis period_{};

  std::size_t next_ = 0;  ///< of the checks
  BootTime due_;
  std::optional<HookGuardian> running_;
  OutputPipe output_;
  BootTime give_up_;

  std::optional<HealthRound> last_round_;
  bool has_changed_ = false;
};

}  // namespace nodelock::reboot
