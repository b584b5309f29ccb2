// A session's events and states, and who is waiting for an answer from it.

#include "agent/fleet/core/session.h"
#include "protocol/base/check.h"
#include "protocol/base/failure.h"

namespace nodelock::fleet {
namespace {

/// This keeps the changes of the queue in one swap within what a store takes.
constexpr std::size_t most_new_in_a_round = 48;
/// A waiter rides out an outage this long.
constexpr Micros waiter_timeout = 10s;

}  // namespace

void Session::handle(Event event, BootTime now) {
  std::visit(Overloaded{[&](Asked& asked) {
                          const core::Ticket ticket = asked.ticket;
                          invariant(pending_.emplace(ticket, Pending{std::move(asked)}).second,
                                    "a ticket is used once");
                        },
                        [&](const Withdrawn& gone) { withdraw(gone.ticket); },
                        [&](const Outdated&) { wants_read_ = true; },
                        [&](const Replied& replied) {
                          if (replied.channel != store::Channel::Kind::round)
                            return watches_.handle(replied.channel, replied.reply, now);
                          on_round(round_.handle(replied.reply, now), now);
                        }},
             event);
}

void Session::withdraw(core::Ticket ticket) {
  const auto gone = pending_.extract(ticket);
  if (gone.empty() || gone.mapped().maybe_granted) withdrawn_.insert(ticket);
  if (!gone.empty() && !gone.mapped().asked.key.empty()) queue_.leave(gone.mapped().asked.key);
}

void Session::answer(core::Ticket ticket, Result result) {
  if (!pending_.contains(ticket)) return;
  if (std::holds_alternative<HoldInfo>(result)) pending_.at(ticket).maybe_granted = false;
  withdraw(ticket);
  output_.answers.push_back({ticket, std::move(result)});
}

void Session::give_up_on(core::Ticket ticket, bool lacks_time) {
  withdraw(ticket);
  output_.unanswered.push_back({ticket, lacks_time});
}

void Session::fail_all(const Error& error) {
  while (!pending_.empty()) answer(pending_.begin()->first, error);
  withdrawn_.clear();
  wants_read_ = false;
  queue_.stop_timing_the_head();
  watches_.take_change();
  round_.reset();
  output_.calls.push_back({{store::Channel::Kind::round, name_}});
}

bool Session::has_clean_up() const {
  return wants_read_ || !withdrawn_.empty() || !queue_.leaving().empty() ||
         queue_.is_timing_the_head();
}

Output Session::advance(const Situation& situation, std::uint64_t& last_write) {
  const BootTime now = situation.now;
  wants_read_ = watches_.take_failure() || wants_read_;
  give_up_on_overdue(now);
  try {
    while (step(situation, last_write)) continue;
  } catch (const Failure& damaged) {
    fail_all(damaged.error());
  }

  if (round_.wake_at() <= now) {
    const store::Parts parts = parts_wanted();
    place_asked_for_ = parts.place;
    const bool urgent = std::any_of(pending_.begin(), pending_.end(), [](const auto& entry) {
      return is_urgent(entry.second.asked.caller, entry.second.asked.request);
    });
    output_.calls.push_back(
        {{store::Channel::Kind::round, name_}, round_.next_call(parts, now), urgent});
  }
  keep_watches(now);
  output_.needs.add(needs(now));
  return std::exchange(output_, {});
}

/// Returns whether the round's state has changed.
bool Session::step(const Situation& situation, std::uint64_t& last_write) {
  if (round_.state() == Round::State::idle) return leave_idle(situation, last_write);
  return round_.state() == Round::State::deciding && decide(situation, last_write);
}

bool Session::leave_idle(const Situation& situation, std::uint64_t& last_write) {
  const BootTime now = situation.now;
  if (pending_.empty() && withdrawn_.empty() && !queue_.leaving().empty()) {
    queue_.stop_timing_the_head();
    carry_out(write_of({}, situation, last_write));
    return true;
  }
  if (finished()) {
    queue_.has_read();
    expiry_at_ = BootTime::max();
    return false;
  }

  if (const auto change = watches_.take_change(); change && round_.learn(*change)) expiry_at_ = now;
  bool needs_read = wants_read_ || now >= queue_.read_at() || !queue_.leaving().empty() ||
                    !withdrawn_.empty() || watches_.have_missed(round_.snapshot());
  std::size_t fresh = 0;
  for (auto& [ticket, pending] : pending_) {
    Asked& asked = pending.asked;
    const bool has_room =
        fresh < most_new_in_a_round || std::holds_alternative<Renew>(asked.request);
    if (pending.stage == Stage::arrived && has_room) pending.stage = Stage::covered;
    fresh += pending.stage == Stage::covered ? 1 : 0;
    if (!asked.key.empty() && pending.queue_epoch != situation.store.queue_epoch) {
      queue_.leave(std::exchange(asked.key, ""));
      needs_read = true;
    }
    needs_read = needs_read || (pending.stage == Stage::parked && now >= asked.gives_up());
  }

  if (!needs_read && fresh == 0 && now < expiry_at_) return false;
  if (!needs_read && fresh == 0 && round_.snapshot().as_of != 0) {
    round_.decide(now);
  } else if (needs_read || !try_last_snapshot(situation, last_write)) {
    round_.read(now);
    wants_read_ = false;
  }
  return true;
}

store::Parts Session::parts_wanted() const {
  store::Parts parts;
  const auto want = [&](std::size_t waiters) {
    parts.waiters = std::max(parts.waiters.value_or(0), static_cast<std::int64_t>(waiters));
  };
  if (queue_.wants_head()) want(1);
  for (const auto& [ticket, pending] : pending_) {
    if (pending.stage == Stage::arrived) continue;
    if (const auto* status = std::get_if<Status>(&pending.asked.request))
      want(status->which.any() ? limits::page_items : limits::waiters_beside_a_hold);
    if (std::holds_alternative<Acquire>(pending.asked.request) && pending.asked.key.empty())
      want(0);
  }
  if (const Pending* first = first_waiter()) parts.place = first->asked.key;
  return parts;
}

const Session::Pending* Session::first_waiter() const {
  const Pending* first = nullptr;
  for (const auto& [ticket, pending] : pending_) {
    if (pending.asked.key > (first != nullptr ? first->asked.key : "")) first = &pending;
  }
  return first;
}

bool Session::has_observers() const {
  return std::any_of(pending_.begin(), pending_.end(), [](const auto& entry) {
    return std::holds_alternative<Wait>(entry.second.asked.request);
  });
}

/// Of this agent's waiters only the first watches: the place before its own, or else the record.
void Session::keep_watches(BootTime now) {
  if (round_.state() != Round::State::idle && !pending_.empty()) return;
  const auto& place = round_.snapshot().place;
  const bool waits = first_waiter() != nullptr && place;
  const bool record = has_observers() || (waits && place->ahead == 0);
  for (store::Outbound& call : watches_.keep(record, waits ? place->predecessor : "", now))
    output_.calls.push_back(std::move(call));
}

/// Returns when `pending` is to be told that the store does not answer.
BootTime Session::overdue_at(const Pending& pending) const {
  const Asked& asked = pending.asked;
  const BootTime latest =
      asked.gives_up() == BootTime::max() ? BootTime::max() : asked.gives_up() + request_timeout;
  const auto stalled = round_.stalled_since();
  return stalled ? std::min(latest, std::max(*stalled, asked.arrived) + waiter_timeout) : latest;
}

void Session::give_up_on_overdue(BootTime now) {
  for (auto next = pending_.begin(); next != pending_.end();) {
    const auto& [ticket, pending] = *next++;
    if (overdue_at(pending) <= now) give_up_on(ticket, round_.state() == Round::State::deciding);
  }
  // With nothing to deliver and no grant to take back, there is no reason to keep trying.
  const auto stalled = round_.stalled_since();
  if (stalled && pending_.empty() && withdrawn_.empty() && *stalled + request_timeout <= now) {
    fail_all({});
    queue_ = {};
  }
}

store::Needs Session::needs(BootTime now) const {
  const Round::State state = round_.state();
  store::Needs needs{.wake_at = round_.wake_at(),
                     .queue = round_.write() != nullptr && !round_.write()->swap.joining.empty()};
  for (const auto& [ticket, pending] : pending_) {
    needs.wake_by(overdue_at(pending));
    if (state == Round::State::idle) needs.wake_by(pending.asked.gives_up());
    needs.queue = needs.queue || !pending.asked.key.empty();
  }
  if (state == Round::State::idle && !finished())
    needs.wake_by(std::min({queue_.read_at(), expiry_at_, watches_.wake_at(now)}));
  if (const auto stalled = round_.stalled_since();
      stalled && pending_.empty() && withdrawn_.empty())
    needs.wake_by(*stalled + request_timeout);

  // The head keeps the time at hand, so that a hand-over does not have to wait for it.
  if (state == Round::State::reading || state == Round::State::deciding ||
      (is_head(round_.snapshot()) && needs.queue))
    needs.time = TimePrecision::fresh;
  if (expiry_is_near_ && !pending_.empty()) needs.time = TimePrecision::sharp;
  return needs;
}

}  // namespace nodelock::fleet
