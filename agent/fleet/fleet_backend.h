// The fleet's backend: it passes events to the Fleet, and carries out what that decides.
#pragma once

#include "agent/fleet/carriers.h"
#include "agent/fleet/core/fleet.h"
#include "agent/server/backend.h"
#include "agent/server/event_log.h"

namespace nodelock::fleet {

class FleetBackend final : public agent::Backend {
 public:
  FleetBackend(Carrier& carrier, const core::Rules& rules, const core::Node& node,
               Millis keep_ended)
      : carrier_(carrier), fleet_(carrier.store(), rules, node, keep_ended) {}

  /// Requests on different locks could overtake each other.
  std::size_t window() const override { return 1; }
  void submit(agent::Submission&& submission) override;
  void withdraw(core::Ticket ticket, const std::string& name) override;
  void turn(agent::Sink& sink) override;
  std::optional<BootTime> wake_at() const override { return wake_at_; }

 private:
  Carrier& carrier_;
  Fleet fleet_;
  agent::EventLog event_log_{log};
  std::vector<core::Answer> refusals_;
  BootTime wake_at_;
};

}  // namespace nodelock::fleet
