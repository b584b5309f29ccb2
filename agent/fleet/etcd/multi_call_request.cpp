#include "agent/fleet/etcd/multi_call_request.h"

namespace nodelock::fleet {

void MultiCallRequest::ask(kv::Query query, Timing timing, Step then) {
  query_ = std::move(query);
  timing_ = timing;
  then_ = std::move(then);
  send_at_ = etcd_.now;
}

void MultiCallRequest::finish(Result result) { result_ = std::move(result); }

void MultiCallRequest::on_reply(const kv::Reply& reply) {
  if (reply.is_refusal()) return finish(reply.fault->error());
  if (!reply.fault) {
    reply_ = reply;
    return;
  }
  back_off_.failed(etcd_.now);
  send_at_ = back_off_.next_try();
}

bool MultiCallRequest::needs_time() const {
  if (timing_ != Timing::with_time_if_found) return timing_ == Timing::with_time;
  return reply_ && reply_->ranges.front().count > 0;
}

store::Needs MultiCallRequest::advance(bool urgent) {
  if (!result_ && reply_) {
    const auto time = needs_time() ? etcd_.clock.read(etcd_.now) : FleetTime{};
    if (time) std::exchange(then_, {})(*std::exchange(reply_, std::nullopt), *time);
  }
  if (!result_ && etcd_.now >= give_up_)
    finish(etcd_.cluster.unavailable(reply_.has_value(), etcd_.now));
  if (result_) return {};

  if (!reply_ && !call_ && etcd_.now >= send_at_) {
    call_ = etcd_.link.start(query_, [this](const kv::Reply& reply) { on_reply(reply); },
                             {.urgent = urgent});
  }
  return {.wake_at = reply_ || call_ ? give_up_ : std::min(give_up_, send_at_),
          .time = needs_time() ? TimePrecision::fresh : TimePrecision::none};
}

}  // namespace nodelock::fleet
