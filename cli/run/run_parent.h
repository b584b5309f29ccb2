// `nodelock` itself while the command runs: it passes signals on, and looks after the guardian.
#pragma once

#include "cli/common/descendants.h"
#include "cli/run/guardian.h"

namespace nodelock::cli {

/// Create this before the guardian is forked.
class RunParent {
 public:
  /// Relays `signals` until the guardian reports a wait status. Returns nullopt if the guardian
  /// dies first.
  std::optional<int> attend(Signals& signals, pid_t guardian, const Fd& socket);
  /// After the guardian has died: kills what is left of the command. Returns false if some would
  /// not go.
  bool end_orphans() const { return orphans_.end_all(); }

 private:
  Signals child_signals_{SIGCHLD};
  Orphans orphans_;
};

}  // namespace nodelock::cli
