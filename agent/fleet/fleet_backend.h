// The fleet's backend: it passes events to the Fleet, and carries out what that decides.
#pragma once

#include "agent/fleet/core/fleet.h"
#include "agent/fleet/etcd/etcd_store.h"
#include "agent/fleet/etcd/gateway/etcd.h"
#include "agent/server/backend.h"
#include "agent/server/event_log.h"

namespace nodelock::fleet {

class FleetBackend final : public agent::Backend {
 public:
  FleetBackend(agent::Loop& loop, const core::Rules& rules, const EtcdSettings& settings,
               Millis keep_ended, const Access& access)
      : etcd_(loop, access), store_(settings), fleet_(store_, rules, settings.node, keep_ended) {}

  /// Requests on different locks could overtake each other.
  std::size_t window() const override { return 1; }
  void submit(agent::Submission&& submission) override;
  void withdraw(core::Ticket ticket, const std::string& name) override;
  void turn(agent::Sink& sink) override;
  std::optional<BootTime> wake_at() const override { return wake_at_; }

 private:
  Etcd etcd_;
  EtcdStore store_;
  Fleet fleet_;
  agent::EventLog event_log_{log};
  std::vector<core::Answer> refusals_;
  BootTime wake_at_;
};

}  // namespace nodelock::fleet
