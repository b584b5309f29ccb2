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
#include "cli/run/held_locks.h"

namespace nodelock::cli {

/// What the parent sends down their socket.
struct Relay {
  int signal = 0;
  bool reached_group = false;  ///< the kernel sent it to the whole process group
};

/// What the guardian sends back, once.
struct Report {
  int status = 0;         ///< the wait status that `nodelock` is to end with
  bool stays_on = false;  ///< the guardian keeps the hold for what the command has left behind
};

/// What is to become of the hold.
struct RunTerms {
  Millis grace = 5s;
  std::optional<Millis> cooldown;
  bool halts_on_failure = false;
  bool background = false;
  bool old_agent = false;
};

class Guardian {
 public:
  /// Call in a fresh child.
  Guardian(Invocation& call, HeldLocks& locks, int parent, const RunTerms& terms);

  /// Runs `command` to its end, and reports to the parent.
  void supervise(const Command& command) { report({run(command)}); }

 private:
  int run(const Command& command);
  void report(Report report);
  void leave_the_caller();
  StopSchedule::Ending watch_command();
  void continue_by(BootTime time) const;
  void pause(BootTime until);
  void reap();
  void relay_signals();
  void signal_all(StopSchedule::Signal which) const;
  Release release_after(int status) const;
  int finish(int status);
  int lose(const HeldLock& lock, const std::string& why, std::string_view outcome);

  Invocation& call_;
  HeldLocks& locks_;
  RunTerms terms_;
  StopSchedule schedule_;
  int parent_socket_;
  bool has_parent_ = true;  ///< whether it still lives, and waits for the report
  pid_t parent_pid_;
  pid_t callers_group_;
  Signals child_signals_;
  timer_t waker_{};
  BootTime started_;
  pid_t command_ = 0;
  std::optional<int> status_;
  bool stopped_parent_ = false;
  // The hold for which the command was told to stop, and what was wrong with it.
  const HeldLock* troubled_ = nullptr;
  std::string trouble_;
};

}  // namespace nodelock::cli
