// The processes of one command, as their guardian sees them.
#pragma once

#include <optional>

#include "cli/common/descendants.h"
#include "cli/common/signals.h"
#include "cli/common/spawn.h"
#include "cli/run/core/stop_schedule.h"

namespace nodelock::cli {

// These are not "nodelock", so that `pkill nodelock` leaves someone to clean up.
constexpr const char* guardian_name = "lock-guardian";
constexpr const char* keeper_name = "lock-keeper";

/// Which of the processes that a command leaves behind still count as its work.
enum class Leftovers : std::uint8_t { none, in_its_session, all };

/// The process that has a Job must be a subreaper.
class Job {
 public:
  explicit Job(Leftovers work) : work_(work) {}

  /// Starts the command in this process's group, and then leaves that group and its session.
  /// Returns 0 or an errno.
  int start(const Command& command);

  /// Call reap() when this is readable.
  int descriptor() const { return child_signals_.fd(); }
  /// Collects the processes that have ended. A command that suspends only itself takes `caller`
  /// along, so that the shell notices. `caller` is 0 once that process has gone.
  void reap(pid_t caller);

  /// The command's wait status, once it has ended.
  const std::optional<int>& status() const { return status_; }
  /// The wait status of the first work that has failed after the caller had gone.
  const std::optional<int>& later_failure() const { return later_failure_; }
  bool has_processes() const { return has_processes_; }
  /// After the command has ended: returns whether any of its work is left. No event tells that a
  /// process has left the session, so ask again from time to time.
  bool has_work();

  /// Passes on a signal that the caller got, unless the command has got it too.
  void relay(int signal, bool reached_group) const;
  void signal_all(StopSchedule::Signal which) const;

 private:
  bool is_work(pid_t session) const;
  void on_command(int status, pid_t caller);

  Leftovers work_;
  Signals child_signals_{SIGCHLD};
  pid_t callers_group_ = getpgrp();
  pid_t callers_session_ = getsid(0);
  pid_t command_ = 0;
  std::optional<int> status_;
  std::optional<int> later_failure_;
  bool has_processes_ = true;
  bool stopped_caller_ = false;
  std::optional<Descendant> worker_;  ///< while this one works, there is no need to look for others
};

}  // namespace nodelock::cli
