// How a session learns what is in etcd: what it reads, what it watches, and when it looks again.
#include <algorithm>

#include "agent/fleet/core/session.h"

namespace nodelock::fleet {
namespace {

/// How long the head of a queue has to take the lock, once another agent has seen its turn come.
constexpr Micros claim_period = 4s;
/// A waiter looks for a head that does not claim its turn: this often for each waiter ahead of it.
constexpr Micros look_for_each_ahead = 1s;
constexpr Micros longest_look = 20s;
constexpr Micros look_at_old_waiters = 2s;
constexpr Micros least_expiry_wait = 50ms;

}  // namespace

const Session::Pending* Session::first_waiter() const {
  const Pending* first = nullptr;
  for (const auto& [ticket, pending] : pending_) {
    if (pending.asked.key > (first != nullptr ? first->asked.key : "")) first = &pending;
  }
  return first;
}

Session::Parts Session::parts_wanted() const {
  Parts parts{.old_agents = !snapshot_.record.old_waiters.empty()};
  const auto want = [&](std::size_t waiters) {
    parts.waiters = std::max(parts.waiters.value_or(0), static_cast<std::int64_t>(waiters));
  };
  if (wants_head_) want(1);
  for (const auto& [ticket, pending] : pending_) {
    if (pending.stage == Stage::arrived) continue;
    if (const auto* status = std::get_if<Status>(&pending.asked.request)) {
      want(status->which.any() ? limits::page_items : limits::waiters_beside_a_hold);
    }
    if (std::holds_alternative<Acquire>(pending.asked.request) && pending.asked.key.empty())
      want(0);
  }
  if (const Pending* first = first_waiter()) parts.place = first->asked.key;
  return parts;
}

std::vector<kv::Range> Session::ranges_of(const Parts& parts) const {
  std::vector<kv::Range> ranges{{key()}, {shared_.keys.next_token()}};
  const kv::Range queue = shared_.keys.queue(name_);
  if (const auto most = parts.waiters) {
    ranges.push_back(
        {queue.key, queue.end, std::max<std::int64_t>(*most, 1), *most == 0, *most > 0});
  }
  if (!parts.place.empty()) ranges.push_back({parts.place, queue.end, 2, true});
  if (parts.old_agents) ranges.push_back(kv::under(shared_.keys.agents()));
  return ranges;
}

/// Throws Failure if the record is damaged.
void Session::accept_read(const kv::Reply& reply) {
  auto range = reply.ranges.begin();
  const kv::Entry record = (range++)->first();
  shared_.tokens.learn_from((range++)->first());
  snapshot_ = {decode_record(key(), record.value), record.value.size(), record.revision,
               reply.revision};
  read_at_ = BootTime::max();
  if (parts_.waiters) {
    const kv::Found& found = *range++;
    QueueView& queue = snapshot_.queue.emplace(QueueView{.count = found.count});
    for (const kv::Entry& entry : found.entries) queue.entries.push_back({entry.key, entry.value});
  }
  if (!parts_.place.empty()) {
    const kv::Found& from_own = *range++;
    const bool present = from_own.first().key == parts_.place;
    const std::int64_t ahead = from_own.count - 1;
    if (present)
      snapshot_.place = {parts_.place, reply.revision, ahead,
                         ahead > 0 ? from_own.entries.at(1).key : ""};
    // A waiter whose agent was thought to be gone joins the queue again, at its end.
    for (auto& [ticket, pending] : pending_) {
      if (!present && pending.asked.key == parts_.place) pending.asked.key.clear();
    }
    wants_read_ = wants_read_ || !present;
  }
  if (parts_.old_agents) {
    auto& agents = snapshot_.old_agents.emplace();
    for (const kv::Entry& entry : range->entries) {
      agents.insert(parse_number(std::string_view(entry.key).substr(shared_.keys.agents().size()))
                        .value_or(0));
    }
  }
}

void Session::on_watch(const Watched& watched) {
  const kv::Reply& reply = watched.reply;
  if (reply.fault) {
    // The read finds out whether etcd still answers.
    wants_read_ = true;
    return watch_back_off_.failed(shared_.now);
  }
  watch_back_off_.succeeded();
  if (watched.of_predecessor) {
    place_outdated_at_ = reply.events.empty() ? reply.revision : reply.events.back().revision;
  } else if (reply.events.empty()) {
    record_outdated_at_ = reply.revision;
  } else {
    news_ = reply.events.back();
  }
}

/// Returns whether a watch has begun after the snapshot was taken, or has seen the predecessor go.
bool Session::may_have_missed_something() const {
  return (record_watch_ && record_outdated_at_ > snapshot_.revision) ||
         (predecessor_watch_ && snapshot_.place && place_outdated_at_ > snapshot_.place->revision);
}

bool Session::has_observers() const {
  return std::any_of(pending_.begin(), pending_.end(), [](const auto& entry) {
    return std::holds_alternative<Wait>(entry.second.asked.request);
  });
}

/// Throws Failure if the record is damaged.
void Session::accept_news() {
  const auto news = std::exchange(news_, std::nullopt);
  if (!news || news->revision <= snapshot_.revision) return;
  snapshot_ = {.record = decode_record(key(), news->value),
               .bytes = news->value.size(),
               .record_revision = news->deleted ? 0 : news->revision,
               .revision = news->revision,
               .place = snapshot_.place};
  expiry_at_ = shared_.now;
}

void Session::update_watches() {
  if (state_ != State::idle && !pending_.empty()) return;
  const bool waits = first_waiter() != nullptr && snapshot_.place;
  const bool wants_record = has_observers() || (waits && is_head());
  const std::string predecessor = waits ? snapshot_.place->predecessor : "";
  if (!wants_record) record_watch_ = {};
  if (std::exchange(watched_predecessor_, predecessor) != predecessor) predecessor_watch_ = {};
  if (shared_.now < watch_back_off_.next_try()) return;

  if (wants_record && !record_watch_) {
    record_watch_ = shared_.link.start(
        kv::Watch{key()}, [this](const kv::Reply& reply) { handle(Watched{reply, false}); });
  }
  if (!predecessor.empty() && !predecessor_watch_) {
    predecessor_watch_ = shared_.link.start(
        kv::Watch{predecessor}, [this](const kv::Reply& reply) { handle(Watched{reply, true}); });
  }
}

/// Removes a head that has not claimed its turn, and says when to read or to decide again.
void Session::plan_next_look(const RecordUpdate& update, FleetTime time) {
  const BootTime now = shared_.now;
  const auto& queue = snapshot_.queue;
  const bool shows_head = queue && (queue->count == 0 || !queue->first().value.empty());
  const bool others_first = snapshot_.place ? !is_head() : queue && queue->count > 0;
  if (shows_head || !update.has_room) {
    const std::string head = update.head_has_turn && others_first ? queue->first().key : "";
    if (head.empty()) stalled_head_.reset();
    if (!head.empty() && (!stalled_head_ || stalled_head_->key != head))
      stalled_head_ = {head, now};
    if (stalled_head_ && now >= stalled_head_->since + claim_period)
      stale_keys_.insert(std::exchange(stalled_head_, std::nullopt)->key);
  }
  const bool wanted_head =
      std::exchange(wants_head_, update.has_room && (others_first || stalled_head_));
  wants_read_ = wants_read_ || (wants_head_ && !wanted_head && !shows_head);

  Micros wait = longest_look;
  if (snapshot_.place && !is_head())
    wait = std::min(wait, snapshot_.place->ahead * look_for_each_ahead);
  if (!update.record.old_waiters.empty()) wait = std::min(wait, look_at_old_waiters);
  // Only a read finds a head that is stuck, so news from a watch does not put the next one off.
  read_at_ = std::min(read_at_, now + wait);
  if (stalled_head_) read_at_ = std::min(read_at_, stalled_head_->since + claim_period);

  // The fleet's clocks may run fast, and the uncertainty may shrink.
  const bool follows_record = is_head() || has_observers();
  const Micros left = update.due == core::never ? Micros(24h) : update.due - time.now;
  const Micros at_least = left - (time.uncertainty - allowed_skew);
  expiry_is_near_ = at_least < 1s;
  expiry_at_ = follows_record ? now + std::max(at_least - at_least / limits::fleet_drift_parts,
                                               least_expiry_wait)
                              : BootTime::max();
}

}  // namespace nodelock::fleet
