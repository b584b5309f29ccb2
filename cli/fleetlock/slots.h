// Takes and frees the slots of FleetLock nodes, as a client of the fleet agent. It keeps no state.
#pragma once

#include "cli/fleetlock/handler.h"

namespace nodelock::fleetlock {

/// Blocks until the fleet agent has answered. Many threads may call it at once.
HttpResponse serve(const rollout::SlotSettings& settings, const Call& call);

}  // namespace nodelock::fleetlock
