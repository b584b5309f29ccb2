#include "agent/fleet/core/admission.h"

namespace nodelock::fleet {

void Admission::add(Asked asked) {
  const std::size_t share =
      (asked.caller.admin ? 0 : 2) + (std::holds_alternative<Renew>(asked.request) ? 0 : 1);
  const core::Ticket ticket = asked.ticket;
  shares_.at(share).waiting.push(asked.caller, ticket);
  waiting_.emplace(ticket, std::move(asked));
}

std::optional<Asked> Admission::next(BootTime now) {
  for (std::size_t number = 0; number < shares_.size(); ++number) {
    Share& share = shares_.at(number);
    while (share.undecided < share.most && !share.waiting.empty()) {
      auto found = waiting_.extract(*share.waiting.pop(share.admin));
      if (found.empty()) continue;  // it was withdrawn
      Asked& asked = found.mapped();
      // The time here counts against the request's own wait, but not against the store.
      if (Millis* wait = wait_of(asked.request); wait != nullptr && *wait != wait_forever)
        *wait = std::max(*wait - to_millis(now - asked.arrived), 0ms);
      asked.arrived = now;
      ++share.undecided;
      undecided_.emplace(asked.ticket, number);
      return std::move(asked);
    }
  }
  return std::nullopt;
}

bool Admission::settle(core::Ticket ticket) {
  if (const auto found = undecided_.extract(ticket)) --shares_.at(found.mapped()).undecided;
  return waiting_.erase(ticket) > 0;
}

}  // namespace nodelock::fleet
