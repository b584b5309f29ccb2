#include "agent/fleet/etcd/challenge.h"

namespace nodelock::fleet {

Challenge::Challenge(Link& link, const BootTime& now, std::string key, std::uint64_t agent)
    : link_(link), now_(now), key_(std::move(key)), own_value_(std::to_string(agent)) {
  check.ask();
}

BootTime Challenge::step() {
  using Move = DuplicateCheck::Move;
  if (!watch_ && now_ >= watch_back_off_.next_try())
    watch_ = link_.start(kv::Watch{key_}, [this](const kv::Reply& reply) { on_change(reply); });
  if (const Move move = check.next_move(now_); move != Move::none) {
    const kv::Swap challenge{.changes = {kv::Put{key_, own_value_}}};
    const kv::Swap judgement{{kv::Unchanged{key_, written_}}, {kv::Delete{key_}}, {{key_}}};
    call_ = link_.start(move == Move::challenge ? challenge : judgement,
                        [this, move](const kv::Reply& reply) { on_reply(move, reply); });
  }
  return std::min(check.wake_at(), watch_ ? BootTime::max() : watch_back_off_.next_try());
}

void Challenge::on_change(const kv::Reply& reply) {
  if (reply.fault) return watch_back_off_.failed(now_);
  watch_back_off_.succeeded();
  if (reply.events.empty()) return;
  const kv::Entry& event = reply.events.back();
  if (event.deleted || event.value == own_value_) return;
  protest_ = link_.start(kv::Swap{{kv::Unchanged{key_, event.revision}}, {kv::Delete{key_}}},
                         [](const kv::Reply&) {});
}

void Challenge::on_reply(DuplicateCheck::Move move, const kv::Reply& reply) {
  if (reply.fault)
    return check.on_failure(reply.is_refusal() ? std::optional(reply.fault->error()) : std::nullopt,
                            now_);
  written_ = reply.revision;
  if (move == DuplicateCheck::Move::challenge) return check.on_challenged(written_, now_);
  if (reply.succeeded) return check.on_judged(DuplicateAgent::none);
  const bool is_replaced = !reply.ranges.empty() && reply.ranges.front().count > 0;
  check.on_judged(is_replaced ? DuplicateAgent::unknown : DuplicateAgent::alive);
}

}  // namespace nodelock::fleet
