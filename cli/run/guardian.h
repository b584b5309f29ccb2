// The process between `nodelock run` and its command. It carries out what a StopSchedule decides.
//
// It renews the hold, and as a subreaper it keeps every descendant within reach. It lives in a
// session of its own, so neither Ctrl-Z nor a signal to the caller's group touches it, and it
// outlives its parent for as long as it takes to end the command and release.
#pragma once

#include <optional>

#include "cli/common/invocation.h"
#include "cli/common/signals.h"
#include "cli/common/spawn.h"
#include "cli/run/core/stop_schedule.h"
#include "protocol/client/hold_renewer.h"

namespace nodelock::cli {

/// What the parent sends down their socket. The guardian sends back one wait status.
struct Relay {
  int signal = 0;
  bool reached_group = false;  ///< the kernel sent it to the whole process group
};

/// What is to become of the hold.
struct RunTerms {
  Millis grace = 5s;
  std::optional<Millis> cooldown;
  bool halts_on_failure = false;
  bool owns_hold = true;  ///< false for a run that has joined an ancestor's hold
  bool old_agent = false;
};

class Guardian {
 public:
  /// Call in a fresh child.
  Guardian(Invocation& call, HoldRenewer& renewer, int parent, const RunTerms& terms);

  /// Runs `command` to its end. Returns the wait status that `nodelock` is to end with.
  int supervise(const Command& command);

 private:
  StopSchedule::Ending watch_command();
  void look_at_hold();
  void continue_by(BootTime time) const;
  void pause(BootTime until);
  void reap();
  void relay_signals();
  void signal_all(StopSchedule::Signal which) const;
  std::optional<Error> release(std::optional<int> status);
  int finish(int status);
  int lose(const std::string& why, std::string_view outcome);

  Invocation& call_;
  HoldRenewer& renewer_;
  RunTerms terms_;
  StopSchedule schedule_;
  int parent_socket_;
  bool has_parent_ = true;  ///< whether it still lives
  pid_t parent_pid_;
  pid_t callers_group_;
  Signals child_signals_;
  timer_t waker_{};
  BootTime started_;
  pid_t command_ = 0;
  std::optional<int> status_;
  bool stopped_parent_ = false;
  std::string trouble_;  ///< with the hold, when the command was told to stop
};

}  // namespace nodelock::cli
