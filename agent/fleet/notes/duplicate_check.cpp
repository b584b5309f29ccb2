#include "agent/fleet/notes/duplicate_check.h"

namespace nodelock::fleet {

constexpr Micros time_to_protest = 500ms;

BootTime DuplicateCheck::wake_at() const {
  if (state_ == State::waiting) return judge_at_;
  return state_ == State::idle && is_wanted_ ? back_off_.next_try() : BootTime::max();
}

DuplicateCheck::Move DuplicateCheck::next_move(BootTime now) {
  if (now < wake_at()) return Move::none;
  if (state_ == State::waiting) {
    state_ = State::judging;
    return Move::judge;
  }
  state_ = State::challenging;
  is_wanted_ = false;
  running_ = {.began = now};
  return Move::challenge;
}

void DuplicateCheck::on_challenged(Sequence as_of, BootTime now) {
  state_ = State::waiting;
  running_.as_of = as_of;
  judge_at_ = now + time_to_protest;
}

/// Without a finding, the next request that needs one asks again.
void DuplicateCheck::on_judged(DuplicateAgent duplicate) {
  state_ = State::idle;
  back_off_.succeeded();
  if (duplicate == DuplicateAgent::unknown) return;
  running_.duplicate = duplicate;
  must_warn_ = duplicate == DuplicateAgent::alive;
  last_ = running_;
}

void DuplicateCheck::on_failure(const std::optional<Error>& refusal, BootTime now) {
  state_ = State::idle;
  back_off_.failed(now);
  if (refusal) last_ = {.began = running_.began, .refusal = refusal};
}

void DuplicateCheck::warn(std::vector<std::string>& warnings) {
  if (!std::exchange(must_warn_, false)) return;
  warnings.emplace_back(
      "another running agent has this node's id, as a cloned machine does; give each its own with "
      "--node");
}

}  // namespace nodelock::fleet
