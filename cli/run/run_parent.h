// `nodelock` itself while the command runs: it passes signals on, and waits for the report.
#pragma once

#include "cli/common/descendants.h"
#include "cli/common/signals.h"
#include "cli/run/caller.h"

namespace nodelock::cli {

/// Relays `signals` until a report comes. If the keeper and the guardian both die without one, it
/// kills their `orphans`.
Report attend(Signals& signals, pid_t keeper, const Fd& socket, const Orphans& orphans);

}  // namespace nodelock::cli
