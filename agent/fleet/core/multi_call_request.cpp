#include "agent/fleet/core/multi_call_request.h"

namespace nodelock::fleet {

void MultiCallRequest::ask(kv::Query query, Timing timing, Step then, Micros after) {
  query_ = std::move(query);
  timing_ = timing;
  then_ = std::move(then);
  send_at_ = shared_.now + after;
}

void MultiCallRequest::finish(Result result) {
  finished_ = true;
  if (ticket_ != 0) shared_.effects.answers.push_back({ticket_, std::move(result)});
}

void MultiCallRequest::on_reply(const kv::Reply& reply) {
  if (reply.is_refusal()) return finish(reply.fault->error());
  if (!reply.fault) {
    reply_ = reply;
    return;
  }
  back_off_.failed(shared_.now);
  send_at_ = back_off_.next_try();
}

bool MultiCallRequest::needs_time() const {
  if (timing_ != Timing::with_time_if_found) return timing_ == Timing::with_time;
  return reply_ && reply_->ranges.front().count > 0;
}

Needs MultiCallRequest::advance() {
  if (!finished_ && reply_) {
    const auto time = needs_time() ? shared_.clock.read(shared_.now) : FleetTime{};
    if (time) std::exchange(then_, {})(*std::exchange(reply_, std::nullopt), *time);
  }
  if (!finished_ && shared_.now >= give_up_) finish(shared_.unavailable(reply_.has_value()));
  if (finished_) return {};

  if (!reply_ && !call_ && shared_.now >= send_at_) {
    call_ = shared_.link.start(query_, [this](const kv::Reply& reply) { on_reply(reply); });
  }
  return {.wake_at = reply_ || call_ ? give_up_ : std::min(give_up_, send_at_),
          .time = needs_time() ? TimePrecision::fresh : TimePrecision::none};
}

}  // namespace nodelock::fleet
