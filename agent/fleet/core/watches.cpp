#include "agent/fleet/core/watches.h"

#include "protocol/base/check.h"

namespace nodelock::fleet {

Watches::Watch& Watches::watch_of(store::Channel::Kind kind) {
  return kind == store::Channel::Kind::record_watch ? record_ : place_;
}

std::vector<store::Outbound> Watches::keep(bool record, const std::string& predecessor,
                                           BootTime now) {
  using Subject = std::optional<std::string>;
  std::vector<store::Outbound> calls;
  keep_one(store::Channel::Kind::record_watch, record ? Subject("") : Subject(), now, calls);
  keep_one(store::Channel::Kind::place_watch, predecessor.empty() ? Subject() : predecessor, now,
           calls);
  return calls;
}

void Watches::keep_one(store::Channel::Kind kind, const std::optional<std::string>& subject,
                       BootTime now, std::vector<store::Outbound>& calls) {
  Watch& watch = watch_of(kind);
  if (watch.subject == subject) return;
  if (subject && now >= back_off_.next_try()) {
    watch = {subject};
    calls.push_back({{kind, name_}, store::Watch{name_, *subject}});
  } else if (std::exchange(watch, {}).subject) {
    calls.push_back({{kind, name_}});
  }
}

BootTime Watches::wake_at(BootTime now) const {
  return back_off_.next_try() > now ? back_off_.next_try() : BootTime::max();
}

void Watches::handle(store::Channel::Kind kind, const store::Reply& reply, BootTime now) {
  Watch& watch = watch_of(kind);
  invariant(watch.subject.has_value(), "only an open watch has replies");
  if (reply.outcome != store::Outcome::done) {
    watch = {};
    failed_ = true;
    return back_off_.failed(now);
  }
  back_off_.succeeded();
  if (kind == store::Channel::Kind::record_watch && reply.is_change) {
    change_ = reply.lock;
  } else {
    watch.news_up_to = reply.lock.as_of;
  }
}

bool Watches::have_missed(const Snapshot& snapshot) const {
  return record_.news_up_to > snapshot.as_of ||
         (snapshot.place && place_.news_up_to > snapshot.place->as_of);
}

}  // namespace nodelock::fleet
