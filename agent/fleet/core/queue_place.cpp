#include "agent/fleet/core/queue_place.h"

namespace nodelock::fleet {
namespace {

/// How long the head of a queue has to take the lock, once another agent has seen its turn come.
constexpr Micros claim_period = 4s;
/// A waiter looks for a head that does not claim its turn: this often for each waiter ahead of it.
constexpr Micros look_for_each_ahead = 1s;

}  // namespace

void QueuePlace::stop_timing_the_head() {
  stalled_head_.reset();
  wants_head_ = false;
}

void QueuePlace::review(const Snapshot& snapshot, const RecordUpdate& update, Micros longest_wait,
                        BootTime now) {
  const auto& queue = snapshot.queue;
  const bool shows_head = queue && (queue->count == 0 || !queue->first().value.empty());
  const bool others_first = snapshot.place ? !is_head(snapshot) : queue && queue->count > 0;
  if (shows_head || !update.has_room) {
    const std::string head = update.head_has_turn && others_first ? queue->first().key : "";
    if (head.empty()) stalled_head_.reset();
    if (!head.empty() && (!stalled_head_ || stalled_head_->key != head))
      stalled_head_ = {head, now};
    if (stalled_head_ && now >= stalled_head_->since + claim_period)
      leave(std::exchange(stalled_head_, std::nullopt)->key);
  }

  Micros wait = longest_wait;
  if (snapshot.place && !is_head(snapshot))
    wait = std::min(wait, snapshot.place->ahead * look_for_each_ahead);
  const bool wanted_head =
      std::exchange(wants_head_, update.has_room && (others_first || stalled_head_));
  if (wants_head_ && !wanted_head && !shows_head) wait = 0s;
  // Only a read finds a head that is stuck, so news from a watch does not put the next read off.
  read_at_ = std::min(read_at_, now + wait);
  if (stalled_head_) read_at_ = std::min(read_at_, stalled_head_->since + claim_period);
}

}  // namespace nodelock::fleet
