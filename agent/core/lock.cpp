#include "agent/core/lock.h"

#include <algorithm>

namespace nodelock::core {

namespace {

const Queue& nobody() {
  static const Queue empty;
  return empty;
}

Instant first_end(const auto& items) {
  const auto* first = items.template first_from<ByEnd>(Instant::min());
  return first != nullptr ? ByEnd::of(*first) : never;
}

}  // namespace

const Waiters& Lock::waiters() const { return (queue ? *queue : nobody()).waiters; }
const Observers& Lock::observers() const { return (queue ? *queue : nobody()).observers; }

bool Lock::is_bound_to(Process process) const {
  return holds.find_by<ByProcess>(process) != nullptr ||
         waiters().find_by<ByProcess>(process) != nullptr;
}

Instant Lock::due(Micros uncertainty) const {
  if (unsettled) return Instant{};
  const Instant expiry = holds.empty() ? never : first_end(holds) + uncertainty;
  return queue ? std::min({expiry, first_end(queue->waiters), first_end(queue->observers)})
               : expiry;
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
