#include "cli/rollout/orders.h"

#include "protocol/base/text.h"

namespace nodelock::rollout {

std::string FleetPause::text() const {
  return format("reboots in {} are paused by {}{}{}", group.value_or("the fleet"), by,
                reason.empty() ? "" : ": ", reason);
}

}  // namespace nodelock::rollout
