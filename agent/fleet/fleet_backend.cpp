#include "agent/fleet/fleet_backend.h"

#include "protocol/os/system.h"

namespace nodelock::fleet {

void FleetBackend::submit(agent::Submission&& submission) {
  if (const auto* request = std::get_if<Request>(&submission.body)) {
    fleet_.submit(submission.ticket, submission.caller, *request, boot_now());
  } else {
    refusals_.push_back({submission.ticket, std::get<Error>(submission.body)});
  }
}

void FleetBackend::withdraw(core::Ticket ticket, const std::string& name) {
  fleet_.withdraw(ticket, name, boot_now());
}

void FleetBackend::turn(agent::Sink& sink) {
  carrier_.bring_replies();
  const BootTime now = boot_now();
  Effects effects = fleet_.advance(now);
  wake_at_ = effects.wake_at;

  carrier_.send_calls(now);
  for (const std::string& warning : carrier_.store().take_warnings())
    log(Priority::warning, warning);
  for (const core::Change& change : effects.changes)
    event_log_.add(change.event, core::Instant{now.time_since_epoch()});
  for (const core::Ticket ticket : effects.parked) sink.parked(ticket);
  for (core::Answer& answer : std::exchange(refusals_, {}))
    sink.answer(answer.ticket, answer.result);
  for (core::Answer& answer : effects.answers) sink.answer(answer.ticket, answer.result);
}

}  // namespace nodelock::fleet
