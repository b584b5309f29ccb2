#include "agent/server/event_log.h"

#include "protocol/base/phrases.h"
#include "protocol/base/text.h"

namespace nodelock::agent {

void EventLog::add(const Event& event, core::Instant now) {
  constexpr int per_second = 10;
  if (event.kind == EventKind::acquired || event.kind == EventKind::renewed ||
      event.kind == EventKind::releasing || event.kind == EventKind::released) {
    return;
  }
  if (now >= window_ + 1s) {
    window_ = now;
    logged_ = 0;
  }
  if (event.kind == EventKind::halted) {
    log_(Priority::warning,
         format("{} is halted by hold {} of {}", event.name, event.token, event.owner));
  } else if (event.kind == EventKind::resumed) {
    log_(Priority::info, format("{} was resumed by uid {}", event.name, event.uid));
  } else if (++logged_ <= per_second) {
    log_(Priority::info,
         format("hold {} of {} on {} {}{}{}", event.token, event.owner, event.name,
                past_tense(event.kind), event.reason.empty() ? "" : ": ", event.reason));
  } else if (logged_ == per_second + 1) {
    log_(Priority::info, "more holds are ending than are logged");
  }
}

}  // namespace nodelock::agent
