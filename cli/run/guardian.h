// The process between `nodelock run` and its command.
//
// It renews the hold, and as a subreaper it keeps every descendant within reach. It lives in a
// session of its own, so neither Ctrl-Z nor a signal to the caller's group touches it, and it
// outlives its parent for as long as it takes to end the command and release.
#pragma once

#include <optional>

#include "cli/common/invocation.h"
#include "cli/common/keeper.h"
#include "cli/common/signals.h"
#include "cli/common/spawn.h"

namespace nodelock::cli {

/// What the parent sends down their socket. The guardian sends back one wait status.
struct Relay {
  int signal = 0;
  bool reached_group = false;  ///< the kernel sent it to the whole process group
};

class Guardian {
 public:
  /// Call in a fresh child. `owns_hold` is false for a run that has joined an ancestor's hold.
  Guardian(Invocation& call, Keeper& keeper, int parent, Millis grace, bool owns_hold);

  /// Runs `command` to its end. Returns the wait status that `nodelock` is to end with.
  int supervise(const Command& command);

 private:
  void pause(BootTime until);
  void reap();
  void relay_signals();
  BootTime kill_time() const;
  BootTime stop_time() const;
  void signal_all(int signal, bool spare_guardians) const;
  bool stop_all();
  std::optional<Error> release();
  int finish(int status);
  int lose(const std::string& why, std::string_view outcome);

  Invocation& call_;
  Keeper& keeper_;
  int parent_socket_;
  bool has_parent_ = true;  ///< whether it still lives
  pid_t parent_pid_;
  pid_t callers_group_;
  Millis grace_;
  bool owns_hold_;
  Signals child_signals_;
  pid_t command_ = 0;
  std::optional<int> status_;
  bool has_children_ = false;
  bool stopped_parent_ = false;
};

}  // namespace nodelock::cli
