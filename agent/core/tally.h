// What goes into `stats`.
#pragma once

#include "agent/core/view.h"

namespace nodelock::core {

/// Adds an event to the counters of `stats`.
void count(Stats& stats, EventKind kind);
void count_commit(Stats& stats, Micros took);

}  // namespace nodelock::core
