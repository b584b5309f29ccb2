#include "agent/fleet/core/lock_scan.h"

#include "agent/core/lister.h"
#include "protocol/base/failure.h"
#include "protocol/base/text.h"

namespace nodelock::fleet {
namespace {

constexpr Micros tidy_pause = 20ms;

void add_gauges(Stats& stats, const Record& record, core::Instant now) {
  for (const core::Hold& hold : record.holds) {
    if (hold.deadline <= now) continue;
    ++stats.holds;
    stats.oldest_hold = std::max(stats.oldest_hold, to_millis(now - hold.acquired));
  }
  if (record.halt) ++stats.halted;
}

}  // namespace

LockScan::LockScan(core::Ticket ticket, bool urgent, const std::optional<List>& listing,
                   Stats counters, BootTime now)
    : ticket_(ticket),
      urgent_(urgent),
      listing_(listing),
      stats_(std::move(counters)),
      lacks_store_figures_(!listing),
      from_(listing ? core::Lister(*listing).first_name() : ""),
      give_up_(now + request_timeout) {}

void LockScan::call_again(BootTime at) {
  state_ = State::pausing;
  call_at_ = at;
}

void LockScan::finish(Result result) {
  state_ = State::finished;
  output_.answers.push_back({ticket_, std::move(result)});
}

void LockScan::handle(store::Reply reply, BootTime now) {
  if (reply.outcome == store::Outcome::refused) return finish(reply.error);
  if (reply.outcome == store::Outcome::unknown) {
    back_off_.failed(now);
    return call_again(back_off_.next_try());
  }
  reply_ = std::move(reply);
  state_ = State::has_reply;
}

Output LockScan::advance(const Situation& situation, bool may_write) {
  const store::Channel channel{store::Channel::Kind::request, "", ticket_};
  if (state_ == State::has_reply && (situation.store.time || reply_.page.empty()))
    take_reply(situation, may_write);
  if (state_ != State::finished && situation.now >= give_up_) {
    output_.unanswered.push_back({ticket_, state_ == State::has_reply});
    output_.calls.push_back({channel});
    state_ = State::finished;
  }
  if (state_ == State::pausing && situation.now >= call_at_) {
    const store::List list{listing_ ? listing_->prefix : "", from_, listing_.has_value()};
    output_.calls.push_back(
        {channel, lacks_store_figures_ ? store::Call(store::Probe{true}) : list, urgent_});
    state_ = State::calling;
  }
  if (state_ != State::finished)
    output_.needs.wake_at = state_ == State::pausing ? std::min(call_at_, give_up_) : give_up_;
  if (state_ == State::has_reply) output_.needs.time = TimePrecision::fresh;
  return std::exchange(output_, {});
}

void LockScan::take_reply(const Situation& situation, bool may_write) {
  if (!std::exchange(lacks_store_figures_, false)) return take_page(situation, may_write);
  stats_.storage_errors = reply_.figures.storage_errors;
  stats_.store_bytes = reply_.figures.store_bytes;
  stats_.store_quota_bytes = reply_.figures.store_quota_bytes;
  stats_.store_warnings = reply_.figures.store_warnings;
  call_again(situation.now);
}

/// Returns the record as it is after all that time has ended, or nullopt if it is damaged.
std::optional<Record> LockScan::present_record(const store::Listed& listed,
                                               const Situation& situation, bool may_write) {
  const std::string key = "locks/" + listed.name;
  Snapshot snapshot{listed.lock};
  try {
    snapshot.record = decode_record(key, listed.lock.bytes);
    validate(Status{.name = listed.name});
  } catch (const Failure& failure) {
    damaged_.push_back(failure.code() == Code::storage
                           ? failure.what()
                           : printable(format("the record {} names no lock", key)));
    return std::nullopt;
  }

  const FleetTime time = *situation.store.time;
  RecordUpdate update = update_record({listed.name, snapshot, situation.self, time, situation.now});
  // A list shows the end of a hold, so that must be written first. The gauges need not wait for it.
  if (may_write && listing_ && !update.changes.empty()) {
    output_.outdated.push_back(listed.name);
  } else if (may_write && update.changed) {
    output_.tidy_at.emplace_back(listed.name, situation.now);
  } else if (update.tidy_at != core::never) {
    output_.tidy_at.emplace_back(listed.name, local_time_of(update.tidy_at, time, situation.now));
  }
  return std::move(update.record);
}

void LockScan::take_page(const Situation& situation, bool may_write) {
  core::Lister lister(listing_.value_or(List{}));
  Stats stats = stats_;
  if (from_.empty()) stats.waiters += reply_.waiters;
  bool has_room = true;
  damaged_.clear();
  for (const store::Listed& listed : reply_.page) {
    const auto record = has_room ? present_record(listed, situation, may_write) : std::nullopt;
    if (!record) continue;
    const core::Instant now = situation.store.time->now;
    add_gauges(stats, *record, now);
    has_room = !listing_ || lister.add({listed.name, record->lock(), {now}, true}, listed.waiters);
  }
  if (!output_.outdated.empty()) return call_again(situation.now + tidy_pause);

  const bool is_last = reply_.next_name.empty();
  if (listing_) {
    if (!is_last && has_room) lister.come_back_to(reply_.next_name);
    HoldPage page = lister.take();
    if (!damaged_.empty()) page.damaged = damaged_;
    return finish(std::move(page));
  }
  if (is_last) return finish(stats);
  stats_ = stats;
  from_ = reply_.next_name;
  give_up_ = situation.now + request_timeout;
  call_again(situation.now);
}

}  // namespace nodelock::fleet
