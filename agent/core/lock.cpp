#include "agent/core/lock.h"

#include <algorithm>

namespace nodelock::core {

const Hold* Lock::find(Token token) const {
  const auto hold = std::partition_point(holds.begin(), holds.end(),
                                         [&](const Hold& h) { return h.token < token; });
  return hold != holds.end() && hold->token == token ? &*hold : nullptr;
}

Instant Lock::due(Micros doubt) const {
  Instant first = never;
  for (const Hold& hold : holds) first = std::min(first, hold.deadline + doubt);
  for (const Waiter& waiter : waiters) first = std::min({first, waiter.give_up, waiter.claim_by});
  for (const Observer& observer : observers) first = std::min(first, observer.give_up);
  return first;
}

bool is_ending_of(const Event& event, const std::string& name, const Selector& which,
                  std::int64_t uid) {
  return ends_hold(event.kind) && event.name == name &&
         (which.any() || which.token == event.token ||
          (which.owner == event.owner && event.uid == uid));
}

std::optional<Change> last_ending(std::span<const Change> changes, const std::string& name,
                                  const Selector& which, std::int64_t uid) {
  const auto found = std::find_if(changes.rbegin(), changes.rend(), [&](const Change& change) {
    return is_ending_of(change.event, name, which, uid);
  });
  return found == changes.rend() ? std::nullopt : std::optional(*found);
}

}  // namespace nodelock::core
