// Checks that `status` predicts `--once`. It runs both on a copy of the world in which nothing else
// changes: no other node acts, no order comes, and no fault begins or ends.
#pragma once

#include "tests/sim/reboot/config.h"
#include "tests/sim/seeds.h"

namespace nodelock::sim {

/// Returns what `status` says. Throws Violation if `--once` then does something else. `stored` is
/// the state that the machine has stored.
reboot::Verdict require_true_status(const Hardware& machine, const reboot::State& stored,
                                    const FakeFleet& fleet, Micros now);

}  // namespace nodelock::sim
