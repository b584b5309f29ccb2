// The guardian's parent. It outlives `nodelock` too, so that someone can still reach the command's
// processes if the guardian is killed.
#pragma once

#include <functional>

#include "cli/run/caller.h"
#include "cli/run/held_locks.h"

namespace nodelock::cli {

/// Call this in a fresh child. It runs `guardian` in a child of its own, with every signal blocked,
/// and continues that process if it is stopped. If that process is killed, it kills what is left of
/// the command, and leaves the holds to their deadlines.
void keep(Caller caller, HeldLocks& locks, const std::function<void()>& guardian);

/// Explains errno, and gives the locks back. Returns the exit code.
int could_not_fork(HeldLocks& locks);

}  // namespace nodelock::cli
