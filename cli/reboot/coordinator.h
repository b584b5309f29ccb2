// The steps of a reboot, from the first check to the release after it. Each is stored before it
// begins, so a pass that follows a crash or a reboot knows where to go on.
#pragma once

#include <string>

#include "cli/reboot/conditions.h"
#include "cli/reboot/locks.h"

namespace nodelock::reboot {

/// For an attempt that ran the reboot command in this boot: why no reboot is to be expected any
/// more, or nothing while one is.
std::optional<std::string> reboot_failure(const Settings& settings, const State& state,
                                          Locks& locks);
/// Whether a person has asked again since that attempt, and its hold is gone.
bool may_try_again(const Attempt& attempt, const StateDir& folder, Locks& locks);

class Coordinator {
 public:
  /// Throws Failure if another one uses the state folder.
  explicit Coordinator(const Settings& settings);

  /// Makes one pass, logs how it went, and returns the exit code.
  int once();
  /// Makes passes until SIGTERM.
  void serve();

 private:
  // These return what was done, or throw Failure.
  std::string pass();
  std::string try_reboot(const Need& need);
  std::string reboot();
  std::string finish();

  void prepare(const Need& need);
  void abandon(const std::string& why);
  void run_hooks(const std::string& stage, const Runner::Stop& stop);
  void check_health();
  std::optional<std::string> reason_to_stop();
  void check(bool thoroughly);
  void enter(Phase phase);
  void export_attempt();
  Attempt& attempt();

  const Settings& settings_;
  StateDir folder_;
  Fd instance_lock_;
  State state_;
  Runner runner_;
  Conditions conditions_;
  Locks locks_;
  std::optional<std::string> countermand_;
  bool logs_repeats_ = true;
};

}  // namespace nodelock::reboot
