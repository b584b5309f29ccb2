// What the node tells the fleet about itself, and how often it listens for orders.
#pragma once

#include "cli/reboot/planner/state.h"

namespace nodelock::reboot {

rollout::Report report_of(const Case& c, const State& state, const Decision& decision);

/// Adds what the node has been asked for and has done.
void add_deeds(rollout::Row& row, const Needs& needs);

}  // namespace nodelock::reboot
