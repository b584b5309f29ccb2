#include "agent/fleet/etcd/duplicate_check.h"

namespace nodelock::fleet {
namespace {

constexpr Micros time_to_protest = 500ms;

}  // namespace

DuplicateCheck::DuplicateCheck(Link& link, const BootTime& now, std::string key,
                               std::uint64_t agent)
    : link_(link), now_(now), key_(std::move(key)), own_value_(std::to_string(agent)) {}

BootTime DuplicateCheck::step() {
  const BootTime now = now_;
  if (!watch_ && now >= watch_back_off_.next_try()) {
    watch_ = link_.start(kv::Watch{key_}, [this](const kv::Reply& reply) { on_challenge(reply); });
  }
  BootTime next = watch_ ? BootTime::max() : watch_back_off_.next_try();

  if (state_ == State::idle && wanted_ && now >= back_off_.next_try()) {
    state_ = State::writing;
    wanted_ = false;
    running_ = {.began = now};
    call_ = link_.start(kv::Swap{.changes = {kv::Put{key_, own_value_}}},
                        [this](const kv::Reply& reply) { on_written(reply); });
  }
  if (state_ == State::waiting && now >= judge_at_) {
    state_ = State::judging;
    call_ =
        link_.start(kv::Swap{{kv::Unchanged{key_, running_.as_of}}, {kv::Delete{key_}}, {{key_}}},
                    [this](const kv::Reply& reply) { on_judged(reply); });
  }
  if (state_ == State::waiting) next = std::min(next, judge_at_);
  if (state_ == State::idle && wanted_) next = std::min(next, back_off_.next_try());
  return next;
}

void DuplicateCheck::on_challenge(const kv::Reply& reply) {
  if (reply.fault) return watch_back_off_.failed(now_);
  watch_back_off_.succeeded();
  if (reply.events.empty()) return;
  const kv::Entry& event = reply.events.back();
  if (event.deleted || event.value == own_value_) return;
  protest_ = link_.start(kv::Swap{{kv::Unchanged{key_, event.revision}}, {kv::Delete{key_}}},
                         [](const kv::Reply&) {});
}

void DuplicateCheck::on_written(const kv::Reply& reply) {
  state_ = reply.fault ? State::idle : State::waiting;
  running_.as_of = reply.revision;
  judge_at_ = now_ + time_to_protest;
  if (reply.is_refusal()) last_ = {.began = running_.began, .refusal = reply.fault->error()};
  if (reply.fault) back_off_.failed(now_);
}

/// Without a finding, the next request that needs one asks again.
void DuplicateCheck::on_judged(const kv::Reply& reply) {
  state_ = State::idle;
  if (reply.fault) return back_off_.failed(now_);
  back_off_.succeeded();
  const bool overwritten =
      !reply.succeeded && !reply.ranges.empty() && reply.ranges.front().count > 0;
  if (overwritten) return;
  running_.duplicate = reply.succeeded ? DuplicateAgent::none : DuplicateAgent::alive;
  alarm_ = !reply.succeeded;
  last_ = running_;
}

}  // namespace nodelock::fleet
