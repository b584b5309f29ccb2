#include "cli/reboot/service/fleet_reporter.h"

#include "protocol/os/system.h"

namespace nodelock::reboot {
namespace {

/// The coordinator renews no hold while it waits for the fleet agent.
constexpr Millis short_timeout = 1s;
constexpr Micros heartbeat = 1min;
constexpr Micros retry_pause = 5s;
constexpr Millis service_silent_after = 3min;
constexpr Millis least_silence_of_timers = 15min;
constexpr Micros listen_in_an_attempt = 2s;
constexpr Micros listen_while_stopped = 5s;

}  // namespace

void FleetReporter::report(const Plan& plan) {
  using Kind = Action::Kind;
  const State& state = plan.memory.state;
  const auto& attempt = state.attempt;
  listen_period_.reset();
  if (!settings().fleet()) {
    row_.reset();
    orders_ = {};
    return;
  }
  const Verdict verdict = plan.verdict.value_or(Verdict{.state = NodeState::ready});
  const bool stopped = verdict.state == NodeState::halted || verdict.cause == Cause::pause ||
                       (attempt && attempt->booted);
  if (stopped) listen_period_ = listen_while_stopped;
  if (attempt && attempt->step < Step::rebooting) listen_period_ = listen_in_an_attempt;
  const Phase phase = plan.memory.pass.phase;
  // The row was posted before the renewal, and the last look asks for the orders itself.
  if (phase == Phase::last_look) {
    listen_period_.reset();
    return;
  }
  if (verdict.state == NodeState::ready) return;

  // The owner is left out before the slots are released, or the node would look lost.
  const bool last_step = plan.action.kind == Kind::renew_locks;
  const bool out_of_service = attempt && (last_step || attempt->step >= Step::rebooting) &&
                              attempt->step < Step::releasing && !attempt->called_off;
  row_ = {.lock = settings().lock,
          .groups = settings().group_names(),
          .state = last_step ? NodeState::rebooting : verdict.state,
          .cause = verdict.cause,
          .detail = verdict.cause || verdict.code ? verdict.steady_text : "",
          .kernel = kernel_release(),
          .since = last_step ? wall_now() : state.standing_since,
          .owner = out_of_service && !attempt->slots.empty() ? attempt->owner : ""};
  if (const auto& hook = state.running_hook) {
    row_->hook = hook->path.substr(hook->path.rfind('/', hook->path.rfind('/') - 1) + 1);
    row_->hook_since = hook->since.wall;
  }
  service_ = plan.memory.pass.is_service();
  for (const PastAttempt& past : state.history) {
    if (past.number > last_attempt_.value_or(state.history.back().number - 1))
      unposted_.push_back(past);
  }
  last_attempt_ = state.history.empty() ? 0 : state.history.back().number;

  const bool last_chance = last_step || plan.action.kind == Kind::end_pass;
  if (row_ != posted_ || !unposted_.empty()) {
    if (last_chance || posted_ || boot_now() >= post_at_)
      post(last_chance ? settings().agent_timeout : short_timeout);
  }
}

void FleetReporter::post(Millis timeout) {
  const Millis of_timers =
      std::clamp<Millis>(3 * settings().period, least_silence_of_timers, 30 * 24h);
  try {
    Board fleet = board(std::min(timeout, settings().agent_timeout));
    for (; !unposted_.empty(); unposted_.erase(unposted_.begin()))
      fleet.post(rollout::NodeAttempt{{}, row_->groups, unposted_.front()});
    fleet.post(*row_, service_ ? service_silent_after : of_timers);
    posted_ = row_;
    post_at_ = boot_now() + heartbeat;
  } catch (const Failure&) {
    posted_.reset();
    post_at_ = boot_now() + retry_pause;
  }
}

void FleetReporter::refresh() {
  if (row_ && boot_now() >= post_at_) post(short_timeout);
  if (!listen_period_ || boot_now() < listened_at_ + *listen_period_) return;
  const FleetOrders orders = board(short_timeout).orders_for(settings().group_names());
  listened_at_ = boot_now();
  if (orders.error) return;
  const bool just_resumed = orders.resumed_ago && *orders.resumed_ago < 3 * listen_while_stopped;
  orders_changed_ = orders_changed_ || just_resumed || orders.pause != orders_.pause;
  orders_ = orders;
}

FleetOrders FleetReporter::ask_for_orders() {
  FleetOrders orders = board(settings().agent_timeout).orders_for(settings().group_names());
  listened_at_ = boot_now();
  if (!orders.error) orders_ = orders;
  return orders;
}

}  // namespace nodelock::reboot
