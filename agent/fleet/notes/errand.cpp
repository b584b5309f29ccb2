#include "agent/fleet/notes/errand.h"

namespace nodelock::fleet {

void Errand::ask(store::Call call) {
  reply_.reset();
  is_calling_ = true;
  output_.calls.push_back({channel_, std::move(call), urgent_ && !has_answered_});
}

void Errand::answer(Result result) {
  reply_.reset();
  has_answered_ = true;
  output_.answers.push_back({channel_.ticket, std::move(result)});
}

void Errand::wait_for(Millis span, Result result, BootTime now) {
  give_up_ = now + span;
  at_the_end_ = std::move(result);
  output_.parked.push_back(channel_.ticket);
}

void Errand::handle(store::Reply reply, BootTime now) {
  is_calling_ = false;
  if (has_answered_) return;
  if (reply.outcome == store::Outcome::refused) answer(reply.error);
  if (reply.outcome == store::Outcome::unknown) back_off_.failed(now);
  if (reply.outcome == store::Outcome::done) reply_ = std::move(reply);
}

Output Errand::advance(const Situation& situation) {
  if (reply_) take(store::Reply(*reply_), situation.store.time);
  if (!finished() && situation.now >= give_up_) {
    if (!has_answered_ && at_the_end_) answer(*at_the_end_);
    if (!has_answered_) output_.unanswered.push_back({channel_.ticket, reply_.has_value()});
    output_.calls.push_back({channel_});
    has_answered_ = true;
    is_calling_ = false;
  }
  if (finished()) return std::exchange(output_, {});

  const bool pauses = !is_calling_ && !reply_;
  if (pauses && situation.now >= back_off_.next_try()) start();
  output_.needs.wake_at =
      is_calling_ || reply_ ? give_up_ : std::min(give_up_, back_off_.next_try());
  if (reply_) output_.needs.time = TimePrecision::fresh;
  return std::exchange(output_, {});
}

}  // namespace nodelock::fleet
