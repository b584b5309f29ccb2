#include "cli/run/core/stop_schedule.h"

#include <algorithm>
#include <utility>

namespace nodelock::cli {
namespace {

constexpr int sigkill = 9;
/// Even after a KILL or an immediate forced release, the processes get this long to clean up.
constexpr Micros short_grace = 400ms;
constexpr Micros nested_respite = 200ms;
constexpr Micros kill_period = 10ms;
/// A process that outlasts this cannot be killed, as when it was started through sudo.
constexpr Micros longest_killing = 5s;
constexpr Micros stuck_kill_period = 500ms;

}  // namespace

HoldState state_of(const std::optional<Error>& loss) {
  if (!loss || loss->forced == false) return HoldState::held;
  return loss->cause == EventKind::expired ? HoldState::expired : HoldState::forced;
}

Micros StopSchedule::last_margin() const {
  return std::min<Micros>(span_ / (hold_state_ == HoldState::held ? 10 : 4), 1s);
}
BootTime StopSchedule::stop_time() const {
  return kill_time() - std::min<Micros>(grace_, span_ / 4);
}

void StopSchedule::handle(const Event& event, BootTime now) {
  std::visit(Overloaded{[&](const HoldSeen& seen) {
                          const Micros left = std::clamp<Micros>(seen.deadline - now, 0s, ttl_);
                          const bool is_cut = seen.deadline < deadline_ - last_margin() ||
                                              seen.hold_state != hold_state_;
                          span_ = is_cut ? left : std::max(span_, left);
                          hold_state_ = seen.hold_state;
                          deadline_ = seen.deadline;
                        },
                        [&](const CommandEnded& ended) { command_signal_ = ended.signal; },
                        [&](const WorkEnded&) { work_ended_ = true; },
                        [&](const NoneLeft&) { work_ended_ = none_left_ = true; },
                        [&](const ParentDied&) { has_parent_ = false; }},
             event);
}

StopSchedule::Instruction StopSchedule::advance(BootTime now) {
  if (state_ == State::running) return while_running(now);
  if (none_left_) return {.ending = lost_ ? Ending::lost : Ending::finished};
  return state_ == State::stopping ? while_stopping(now) : while_killing(now);
}

StopSchedule::Instruction StopSchedule::while_running(BootTime now) {
  const bool only_leftovers = command_signal_ == 0 && !work_ended_;
  const bool works = !command_signal_ || only_leftovers;
  lost_ = hold_state_ != HoldState::held || now >= (works ? stop_time() : deadline_);
  if (!lost_ && has_parent_ && works)
    return {.wake_at = stop_time(), .only_leftovers = only_leftovers};
  // If the command has exited, its daemons may stay. If a signal has killed it, they are stopped.
  if (!lost_ && has_parent_ && command_signal_ == 0) return {.ending = Ending::finished};
  if (none_left_) return {.ending = lost_ ? Ending::lost : Ending::finished};

  state_ = State::stopping;
  forced_before_stop_ = hold_state_ == HoldState::forced && deadline_ <= now;
  const bool hurried = forced_before_stop_ || command_signal_ == sigkill || (!works && lost_);
  grace_ends_ = now + std::min<Micros>(grace_, hurried ? short_grace : grace_);
  return {Signal::term, now};
}

StopSchedule::Instruction StopSchedule::while_stopping(BootTime now) {
  if (!has_parent_) grace_ends_ = std::min(grace_ends_, now + short_grace);
  const BootTime kill_at = forced_before_stop_ ? grace_ends_ : std::min(grace_ends_, kill_time());
  if (now < kill_at) return {.wake_at = kill_at};
  state_ = State::killing;
  killing_since_ = now;
  return while_killing(now);
}

StopSchedule::Instruction StopSchedule::while_killing(BootTime now) const {
  if (now - killing_since_ <= longest_killing) {
    const bool spares = now - killing_since_ < std::min<Micros>(nested_respite, ttl_ / 20);
    return {spares ? Signal::kill_but_guardians : Signal::kill, now + kill_period};
  }
  // What cannot be killed keeps the hold for as long as it can be renewed.
  if (now >= deadline_) return {.ending = Ending::stuck};
  return {.signal = Signal::kill,
          .wake_at = now + stuck_kill_period,
          .only_leftovers = command_signal_.has_value()};
}

}  // namespace nodelock::cli
