#pragma once

#include <sys/types.h>

#include <vector>

#include "protocol/os/system.h"

namespace nodelock::cli {

struct Descendant {
  pid_t pid = 0;
  ProcessInfo info;
};

/// Every process below this one, parents first. Empty if /proc is another namespace's.
/// It leaves out those of `except`, and what is below them.
std::vector<Descendant> descendants(const std::vector<Descendant>& except = {});

/// Makes this process a subreaper, so that whatever a guardian leaves behind falls to it. Create it
/// before the guardian is forked.
class Orphans {
 public:
  Orphans();

  /// Call this after the guardian has died. It kills what is left of the guardian's command, and
  /// returns false if some process would not end.
  bool end_all() const;
  /// Makes one round of end_all(). Returns whether there was any process to kill.
  bool kill_any() const;

 private:
  std::vector<Descendant> earlier_;  ///< these were there before the guardian, and stay
};

}  // namespace nodelock::cli
