// A session's events and states, and who is waiting for an answer from it.
#include "agent/fleet/core/session.h"

#include <algorithm>

#include "protocol/base/failure.h"

namespace nodelock::fleet {
namespace {

/// etcd takes at most 128 operations in a transaction.
constexpr std::size_t most_new_in_a_round = 48;

}  // namespace

void Session::handle(Event event) {
  try {
    std::visit(Overloaded{[&](Asked& asked) {
                            const core::Ticket ticket = asked.ticket;
                            pending_.emplace(ticket, Pending{std::move(asked)});
                          },
                          [&](const Withdrawn& gone) { withdraw(gone.ticket); },
                          [&](const Outdated&) { wants_read_ = true; },
                          [&](const Replied& replied) { on_reply(replied.reply); },
                          [&](const Watched& watched) { on_watch(watched); }},
               event);
  } catch (const Failure& damaged) {
    fail_all(damaged.error());
  }
}

void Session::withdraw(core::Ticket ticket) {
  const auto gone = pending_.extract(ticket);
  if (gone.empty() || gone.mapped().maybe_granted) withdrawn_.insert(ticket);
  if (!gone.empty() && !gone.mapped().asked.key.empty())
    stale_keys_.insert(gone.mapped().asked.key);
}

void Session::answer(core::Ticket ticket, Result result) {
  if (!pending_.contains(ticket)) return;
  if (std::holds_alternative<HoldInfo>(result)) pending_.at(ticket).maybe_granted = false;
  withdraw(ticket);
  shared_.effects.answers.push_back({ticket, std::move(result)});
}

void Session::fail_all(const Error& error) {
  while (!pending_.empty()) answer(pending_.begin()->first, error);
  state_ = State::idle;
  withdrawn_.clear();
  stalled_head_.reset();
  snapshot_ = {};
  news_.reset();
  wants_read_ = false;
  write_.reset();
  stalled_since_.reset();
  call_ = {};
}

Needs Session::advance() {
  give_up_on_overdue();
  try {
    while (step()) continue;
  } catch (const Failure& damaged) {
    fail_all(damaged.error());
  }
  update_watches();
  if (state_ == State::idle) stalled_since_.reset();
  if (state_ != State::idle && !stalled_since_) stalled_since_ = shared_.now;
  return needs();
}

/// Returns whether the state has changed.
bool Session::step() {
  switch (state_) {
    case State::idle:
      return leave_idle();
    case State::deciding:
      return decide();
    case State::reading:
    case State::writing:
      if (!call_ && shared_.now >= back_off_.next_try()) send();
  }
  return false;
}

bool Session::leave_idle() {
  const BootTime now = shared_.now;
  if (pending_.empty() && withdrawn_.empty() && !stale_keys_.empty()) {
    stalled_head_.reset();
    wants_head_ = false;
    carry_out({}, {});
    return true;
  }
  if (finished()) {
    read_at_ = expiry_at_ = BootTime::max();
    return false;
  }
  accept_news();

  std::size_t fresh = 0;
  bool needs_read = wants_read_ || now >= read_at_ || !stale_keys_.empty() || !withdrawn_.empty() ||
                    may_have_missed_something();
  for (auto& [ticket, pending] : pending_) {
    if (pending.stage == Stage::arrived && fresh < most_new_in_a_round)
      pending.stage = Stage::covered;
    fresh += pending.stage == Stage::covered ? 1 : 0;
    if (!pending.asked.key.empty() && pending.lease != shared_.lease.id()) {
      stale_keys_.insert(std::exchange(pending.asked.key, ""));
      needs_read = true;
    }
    needs_read = needs_read || (pending.stage == Stage::parked && now >= pending.asked.gives_up());
  }

  if (!needs_read && fresh == 0) {
    if (now < expiry_at_) return false;
    state_ = State::deciding;
  } else if (needs_read || !try_last_snapshot()) {
    state_ = State::reading;
    wants_read_ = false;
  }
  return true;
}

/// Returns when `pending` is to be told that etcd does not answer.
BootTime Session::overdue_at(const Pending& pending) const {
  const Asked& asked = pending.asked;
  const BootTime latest =
      asked.gives_up() == BootTime::max() ? BootTime::max() : asked.gives_up() + request_timeout;
  return stalled_since_
             ? std::min(latest, std::max(*stalled_since_, asked.arrived) + waiter_timeout)
             : latest;
}

void Session::give_up_on_overdue() {
  for (auto next = pending_.begin(); next != pending_.end();) {
    const auto& [ticket, pending] = *next++;
    if (overdue_at(pending) <= shared_.now)
      answer(ticket, shared_.unavailable(state_ == State::deciding));
  }
  // With nothing to deliver and no grant to take back, there is no reason to keep trying.
  if (stalled_since_ && pending_.empty() && withdrawn_.empty() &&
      *stalled_since_ + request_timeout <= shared_.now) {
    fail_all({});
    stale_keys_.clear();
  }
}

Needs Session::needs() const {
  Needs needs{.lease = lacks_lease_ && state_ == State::deciding};
  const auto wake_at = [&](BootTime at) { needs.wake_at = std::min(needs.wake_at, at); };
  for (const auto& [ticket, pending] : pending_) {
    wake_at(overdue_at(pending));
    if (state_ == State::idle) wake_at(pending.asked.gives_up());
    needs.lease = needs.lease || !pending.asked.key.empty();
  }
  needs.lease = needs.lease || (write_ && !write_->queued.empty());

  if (state_ == State::idle && !finished()) {
    wake_at(std::min(read_at_, expiry_at_));
    if (watch_back_off_.next_try() > shared_.now) wake_at(watch_back_off_.next_try());
  }
  if (!call_ && (state_ == State::reading || state_ == State::writing))
    wake_at(back_off_.next_try());
  if (stalled_since_ && pending_.empty() && withdrawn_.empty())
    wake_at(*stalled_since_ + request_timeout);

  // The head keeps the time at hand, so that a hand-over does not have to wait for it.
  if (state_ == State::reading || state_ == State::deciding || (is_head() && needs.lease))
    needs.time = TimePrecision::fresh;
  if (expiry_is_near_ && !pending_.empty()) needs.time = TimePrecision::sharp;
  return needs;
}

}  // namespace nodelock::fleet
