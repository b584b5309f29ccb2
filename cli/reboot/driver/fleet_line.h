// Connects the coordinator's Reporter to the fleet agent, and reads rows and orders for the
// planner.
#pragma once

#include "cli/reboot/driver/machine.h"

namespace nodelock::reboot {

/// No call throws. Only those that return an answer wait for the agent.
class FleetLine {
 public:
  /// `part` is as for the Reporter.
  FleetLine(Machine& machine, const rollout::Identity& stored, const std::string& part,
            std::uint64_t random);

  /// Call this before the effect of each plan.
  void report(const Plan& plan);
  /// Call step() when the descriptor is ready, or at the reporter's wake_at().
  int descriptor() const { return line_ ? line_->descriptor() : -1; }
  void step();
  rollout::Reporter& reporter() { return reporter_; }
  const rollout::Reporter& reporter() const { return reporter_; }

  std::shared_ptr<const Orders> read_orders();
  /// Rows that are no older than `oldest`, and were read under the same settings, will do.
  std::shared_ptr<const Picture> read_rows(Millis oldest, std::int64_t settings_version);
  std::optional<Error> ask_to_look(const std::vector<rollout::Look>& looks);
  /// Waits until `have_arrived`. It gives up only on a failure, so a node that is far from the
  /// store takes the time that it needs.
  std::optional<Error> await_posts(bool (rollout::Reporter::*have_arrived)() const,
                                   const Stop& stop);

 private:
  Machine& machine_;
  rollout::Identity stored_;
  rollout::Reporter reporter_;
  std::unique_ptr<AgentLine> line_;  ///< null until the first report
  std::string socket_;
  std::shared_ptr<const Picture> rows_;
  std::int64_t rows_version_ = 0;
};

}  // namespace nodelock::reboot
