// Connects the coordinator's Reporter to the fleet agent, and reads rows and orders for the
// planner.
#pragma once

#include "cli/reboot/planner/plan.h"
#include "cli/reboot/service/state_dir.h"
#include "cli/reboot/settings/config.h"
#include "protocol/client/talker_line.h"

namespace nodelock::reboot {

/// No call throws. Only those that return an answer wait for the agent.
class FleetLine {
 public:
  FleetLine(const Config& config, const StateDir& folder);

  /// Call this before the action of each plan.
  void report(const Plan& plan);
  /// Call step() when the descriptor is ready, or at the reporter's wake_at().
  pollfd descriptor() const { return line_.descriptor(); }
  void step();
  rollout::Reporter& reporter() { return reporter_; }

  std::shared_ptr<const FleetOrders> read_orders();
  std::shared_ptr<const Picture> read_rows(Millis oldest);
  std::optional<Error> ask_to_look(const std::vector<rollout::Look>& looks);

 private:
  const Settings& settings() const { return config_.line().settings; }
  Client new_client() const { return {settings().fleet_socket, settings().agent_timeout}; }
  void store_identity();

  const Config& config_;
  const StateDir& folder_;
  rollout::Identity stored_;
  rollout::Reporter reporter_;
  bool has_reported_ = false;
  Client client_;
  TalkerLine line_{client_};
  std::shared_ptr<const Picture> rows_;
  std::int64_t rows_version_ = 0;  ///< of the settings
};

}  // namespace nodelock::reboot
