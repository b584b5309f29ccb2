// `nodelock` itself while the command runs: it passes signals on, and looks after the guardian.
#pragma once

#include "cli/run/descendants.h"
#include "cli/run/guardian.h"

namespace nodelock::cli {

class RunParent {
 public:
  /// Call before the guardian is forked. Whatever the guardian leaves behind then falls to this
  /// process.
  RunParent();

  /// Relays `signals` until the guardian reports a wait status. Returns nullopt if the guardian
  /// dies first.
  std::optional<int> attend(Signals& signals, pid_t guardian, const Fd& socket);
  /// After the guardian has died: kills what is left of the command. Returns false if some would
  /// not go.
  bool end_orphans() const;

 private:
  Signals child_signals_{SIGCHLD};
  std::vector<Descendant> inherited_;  ///< from a shell that has become nodelock by exec
};

}  // namespace nodelock::cli
