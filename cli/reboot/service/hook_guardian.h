// The process between the coordinator and a hook or command.
//
// A hook is all that it starts. As a subreaper, the guardian keeps every such process within reach.
// It has a session of its own, so it outlives a coordinator that crashes, and then ends them all.
//
// A hook may signal its parent to reach the coordinator, so the guardian passes TERM, INT and HUP
// on.
#pragma once

#include "cli/common/spawn.h"
#include "protocol/os/fd.h"

namespace nodelock::reboot {

class HookGuardian {
 public:
  /// Forks the guardian, which starts `command` with its output on `output`. The guardian keeps the
  /// descriptor `lock` open for as long as it lives.
  HookGuardian(const cli::Command& command, int output, int lock);

  /// Returns the guardian's pid, or -errno if it could not be started.
  pid_t pid() const { return pid_; }
  /// This is readable once status() has something.
  int fd() const { return socket_.get(); }
  /// Returns the command's wait status once it has ended, or -errno if it could not be started.
  std::optional<int> status();

  // After either of these, the guardian exits.
  /// The processes that the command has left behind stay alive.
  void leave_the_rest();
  /// The command and its processes get TERM, and two seconds later KILL.
  void end_everything() { socket_.reset(); }

 private:
  Fd socket_;
  pid_t pid_ = -1;
  std::optional<int> status_;
};

/// Call this in a child, before exec. It gets a process group of its own, and these descriptors.
void redirect(int input, int output);

}  // namespace nodelock::reboot
