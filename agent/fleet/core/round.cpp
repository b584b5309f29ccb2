#include "agent/fleet/core/round.h"

#include "protocol/base/check.h"
#include "protocol/base/failure.h"

namespace nodelock::fleet {
namespace {

/// A write's id stays in the record for at least this long, unless newer ids push it out.
constexpr Micros least_write_id_lifetime = 8s;

/// Throws Failure if the record is damaged.
Snapshot snapshot_of(const std::string& name, const StoredLock& stored) {
  return {stored, decode_record("locks/" + name, stored.bytes)};
}

}  // namespace

void Round::enter(State state, BootTime now) {
  invariant(!call_is_open_ && !write_, "a round has one call and one write at a time");
  state_ = state;
  if (!stalled_since_) stalled_since_ = now;
}

void Round::read(BootTime now) { enter(State::reading, now); }

void Round::decide(BootTime now) {
  invariant(snapshot_.as_of != 0, "a decision rests on a snapshot");
  enter(State::deciding, now);
}

void Round::swap(Write write) {
  invariant(!write.swap.bytes || write.swap.version == snapshot_.version,
            "a swap names the version that was decided on");
  enter(State::writing, write.began);
  write_ = std::move(write);
}

void Round::finish() {
  invariant(!call_is_open_ && !write_, "a round ends only when its write is settled");
  state_ = State::idle;
  stalled_since_.reset();
  token_losses_ = 0;
}

bool Round::learn(const StoredLock& change) {
  invariant(state_ == State::idle, "a snapshot does not change under a decision");
  if (change.as_of <= snapshot_.as_of) return false;
  const auto place = snapshot_.place;
  snapshot_ = snapshot_of(name_, change);
  snapshot_.place = place;
  return true;
}

bool Round::has_call_to_make() const {
  return !call_is_open_ && state_ != State::idle && state_ != State::deciding;
}

BootTime Round::wake_at() const {
  return has_call_to_make() ? back_off_.next_try() : BootTime::max();
}

std::optional<store::Call> Round::next_call(const store::Parts& parts, BootTime now) {
  if (!has_call_to_make() || now < back_off_.next_try()) return std::nullopt;
  call_is_open_ = true;
  if (state_ != State::writing) return store::Read{name_, parts};
  write_->swap.parts = parts;
  return write_->swap;
}

Round::News Round::handle(const store::Reply& reply, BootTime now) {
  using store::Outcome;
  invariant(std::exchange(call_is_open_, false), "a reply answers the open call");
  const bool was_swap = state_ == State::writing;
  if (reply.outcome == Outcome::unknown) {
    // Sending a swap again is safe: it can succeed only once, and the record's ids tell if it has.
    if (was_swap) {
      ++write_->swap.earlier_copies;
      write_->swap.old_bytes = snapshot_.bytes;
    }
    back_off_.failed(now);
    return {};
  }
  back_off_.succeeded();
  stalled_since_ = now;
  if (reply.outcome == Outcome::refused) {
    if (!was_swap) return {.kind = News::Kind::failed, .error = reply.error};
    refusal_ = reply.error;
    state_ = State::verifying;
    return {};
  }
  if (was_swap && reply.outcome == Outcome::done) return on_stored(reply);

  if (reply.lock.as_of == 0) {  // a join was lost, and the store has not shown the lock
    write_.reset();
    state_ = State::reading;
    return {};
  }

  try {
    snapshot_ = snapshot_of(name_, reply.lock);
  } catch (const Failure& damaged) {
    return {.kind = News::Kind::failed, .error = damaged.error()};
  }
  token_losses_ += reply.lost_its_token ? 1 : 0;
  News news = write_ ? after_lost_swap(now) : News{News::Kind::loaded};
  state_ = State::deciding;
  return news;
}

Round::News Round::on_stored(const store::Reply& reply) {
  News news{News::Kind::stored, *std::exchange(write_, std::nullopt), reply.places};
  if (const auto& bytes = news.write.swap.bytes) {
    const auto place = snapshot_.place;
    snapshot_ = {reply.lock, news.write.update.record};
    snapshot_.bytes = *bytes;
    snapshot_.place = place;
  }
  return news;
}

Round::News Round::after_lost_swap(BootTime now) {
  News news{News::Kind::loaded, *std::exchange(write_, std::nullopt)};
  const auto& ids = snapshot_.record.write_ids;
  const auto is_own = [&](const WriteId& id) {
    return id.agent == agent_ && id.write == news.write.number;
  };
  const bool id_may_be_gone =
      ids.size() >= most_write_ids || now > news.write.began + least_write_id_lifetime;

  if (std::any_of(ids.begin(), ids.end(), is_own)) {
    news.kind = News::Kind::found;
  } else if (state_ == State::verifying) {
    news.kind = News::Kind::refused;
    news.error = refusal_;
  } else if (news.write.swap.earlier_copies > 0 && id_may_be_gone) {
    news.kind = News::Kind::in_doubt;
  }
  return news;
}

}  // namespace nodelock::fleet
