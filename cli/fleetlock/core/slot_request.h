// Takes or frees the slot of one FleetLock node, in a dialogue with the fleet agent.
#pragma once

#include <deque>

#include "cli/fleetlock/core/handler.h"
#include "cli/rollout/nodes/verdict.h"
#include "cli/rollout/slots/census.h"

namespace nodelock::fleetlock {

class SlotRequest {
 public:
  /// It keeps a reference to `settings`.
  SlotRequest(const rollout::SlotSettings& settings, Call call, WallTime wall, BootTime now);

  std::optional<Request> next() const;
  void take(const Result& answer);

  /// Valid once next() has nothing more to ask.
  const HttpResponse& response() const { return response_; }
  const std::vector<std::string>& log() const { return log_; }

 private:
  enum class Step : std::uint8_t {
    own_hold,
    // For pre-reboot. The row is posted between the two counts, as a coordinator's is.
    orders,
    lock,
    count_nodes,  ///< only for a limit that is a share
    acquire,
    count,
    last_count,
    last_orders,
    // For steady-state.
    own_row,
    history,
    done,
  };

  void on_write(const Result& answer);
  void on_own_hold(const Result& answer);
  void on_orders();
  void on_lock(const Result& answer);
  void on_grant(const Result& answer);
  void on_rows();
  void on_own_row(const Result& answer);
  void on_history(const Result& answer);

  void read_orders(Step step);
  void read_rows(Step step);
  rollout::Row row(rollout::NodeState state) const;
  void post(const rollout::Row& row);
  void release(const char* reason, Millis delay = 0ms);
  void defer(const rollout::Verdict& why, const char* kind);
  void turn_away(const Error& error);
  std::string note_id() const { return "fleetlock:" + call_.id; }

  const rollout::SlotSettings& settings_;
  Call call_;
  std::string lock_;
  WallTime wall_;
  BootTime now_;

  Step step_ = Step::own_hold;
  std::deque<Request> writes_;  ///< these come before the step's own question
  std::optional<rollout::OrderSurvey> orders_;
  std::optional<rollout::RowSurvey> rows_;
  std::optional<HoldInfo> hold_;
  std::int64_t slots_ = 1;
  HttpResponse response_;
  std::vector<std::string> log_;
};

}  // namespace nodelock::fleetlock
