// Connects the coordinator's Reporter, Listener and Sweeper to the fleet agent, and reads rows and
// orders for the planner.
#pragma once

#include "cli/reboot/driver/machine.h"
#include "cli/rollout/report/sweeper.h"

namespace nodelock::reboot {

/// No call throws. Only those that return an answer wait for the agent.
class FleetLine {
 public:
  explicit FleetLine(Machine& machine) : machine_(machine) {}

  /// Call this before the effect of each plan.
  void report(const Plan& plan);
  void remark(const std::string& text) { reporter_.remark(text); }
  /// Call step() when a descriptor is ready, or at wake_at().
  std::vector<int> descriptors() const;
  BootTime wake_at() const {
    return std::min({reporter_.wake_at(), listener_.wake_at(), sweeper_.wake_at()});
  }
  void step();
  /// Fills in what is known of the fleet without a question.
  void observe(Observations& seen);
  rollout::Listener::News take_news();
  const rollout::Identity& identity() const { return reporter_.identity(); }

  // These first find out which node this is.
  std::shared_ptr<const Orders> read_orders(const State& state);
  /// Rows that are no older than `oldest`, and were read under the same settings, will do.
  std::shared_ptr<const Picture> read_rows(const State& state, Millis oldest,
                                           std::int64_t settings_version);

  std::shared_ptr<const Picture> read_row(const std::string& id);
  std::optional<Error> ask_to_look(const std::vector<rollout::Look>& looks);
  /// Waits until `have_arrived`. It gives up only on a failure, so a node that is far from the
  /// store takes the time that it needs.
  std::optional<Error> await_posts(bool (rollout::Reporter::*have_arrived)() const,
                                   const Stop& stop);

 private:
  std::optional<Error> identify(const State& state);

  Machine& machine_;
  std::string fleet_;  ///< the socket and the lock that all of the following is about
  rollout::Reporter reporter_{""};
  rollout::Listener listener_;
  rollout::Sweeper sweeper_;
  std::string owner_;  ///< of the slots of the open attempt
  // These are null until the first report.
  std::unique_ptr<AgentLine> posts_;
  std::unique_ptr<AgentLine> watches_;
  std::unique_ptr<AgentLine> sweeps_;
  std::shared_ptr<const Picture> rows_;
  std::int64_t rows_version_ = 0;
};

}  // namespace nodelock::reboot
