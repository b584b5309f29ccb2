// Who is waiting for an answer from a session, and when it has to act.
#include "agent/fleet/session.h"

#include <algorithm>

#include "protocol/base/failure.h"

namespace nodelock::fleet {

void Session::submit(Asked asked) {
  const core::Ticket ticket = asked.ticket;
  pending_.emplace(ticket, Pending{std::move(asked)});
  stale_ = true;
}

void Session::withdraw(core::Ticket ticket) {
  const auto gone = pending_.extract(ticket);
  if (pending_.empty()) watch_.reset();
  if (!gone.empty() && !gone.mapped().written) return;
  withdrawn_.insert(ticket);
  stale_ = true;
}

void Session::poll() {
  try {
    poll_watch();
    if (const auto answer = call_ ? call_->take() : std::nullopt) {
      call_.reset();
      answer->error ? on_failure(*answer->error) : on_answer(*answer);
    }
    if (fresh_) decide();
    if (!call_ && !write_ && !fresh_ && !stale_) look_at_news();
  } catch (const Failure& failure) {
    fail_all(failure.error());
  }
  give_up_on_overdue();
  if (!call_ && !fresh_ && (write_ || stale_) && shared_.now >= retry_at_) start_call();

  const auto& waiters = snapshot_.record.lock.waiters;
  if (std::any_of(waiters.begin(), waiters.end(),
                  [&](const auto& w) { return w.agent == shared_.self.agent; })) {
    shared_.presence.want();
  }
}

void Session::poll_watch() {
  std::optional<gateway::Entry> last;
  while (auto line = watch_ ? watch_->take_line() : std::nullopt) {
    if (!line->events.empty()) last = std::move(line->events.back());
    if (!line->error) continue;
    watch_.reset();
    stale_ = true;
    retry_at_ = shared_.now + retry_pause;
  }
  if (last && last->revision > seen_) {
    // While a read is being acted on, its snapshot has to stay; so read again afterwards.
    if (call_ || write_ || fresh_) {
      missed_ = last->revision;
    } else {
      seen_ = last->revision;
      snapshot_ = {decode_record(key(), last->value), last->value.size(),
                   last->deleted ? 0 : last->revision};
      news_ = true;
    }
  }
  const auto& vanished = shared_.presence.vanished();
  for (const core::Waiter& waiter : snapshot_.record.lock.waiters) {
    if (!pending_.empty() &&
        (shared_.presence.has_gap() ||
         std::find(vanished.begin(), vanished.end(), waiter.agent) != vanished.end())) {
      stale_ = true;
    }
  }
}

/// Asks etcd only if the news, or the time, leaves this agent something to do.
void Session::look_at_news() {
  if (pending_.empty()) return;
  if (missed_ > seen_ || !shared_.time) {
    stale_ = true;
  } else if (std::exchange(news_, false) || (due_ && *due_ <= shared_.now)) {
    const Draft trial = draft(*shared_.time);
    stale_ = trial.changed || !trial.outcome.answers.empty();
    set_due(trial);
  }
}

/// The draft is what etcd has, so its outcome may be shown.
void Session::conclude(Write& write) {
  core::Outcome& outcome = write.draft.outcome;
  for (const core::Ticket ticket : write.withdrawn) withdrawn_.erase(ticket);
  for (core::Answer& answer : outcome.answers) {
    if (pending_.erase(answer.ticket) > 0) shared_.outcome.answers.push_back(std::move(answer));
  }
  shared_.outcome.changes.insert(shared_.outcome.changes.end(), outcome.changes.begin(),
                                 outcome.changes.end());
  for (const core::Ticket ticket : write.decided) {
    const auto waiting = pending_.find(ticket);
    if (waiting != pending_.end() && !std::exchange(waiting->second.parked, true))
      shared_.parked.push_back(ticket);
  }
  set_due(write.draft);
  const bool anyone_waits =
      std::any_of(pending_.begin(), pending_.end(), [](const auto& p) { return p.second.parked; });
  if (!anyone_waits) {
    watch_.reset();
  } else if (!watch_) {
    watch_ = shared_.etcd.stream(gateway::watch({key()}, seen_, false));
  }
}

void Session::set_due(const Draft& draft) {
  due_ = shared_.time && draft.due != core::never
             ? std::optional(shared_.time->boot_time(draft.due))
             : std::nullopt;
}

/// When `pending` is to be told that etcd does not answer.
std::optional<BootTime> Session::patience_of(const Pending& pending) const {
  const BootTime arrived = pending.asked.arrived;
  const Millis* wait = wait_of(pending.asked.request);
  if (wait == nullptr || *wait == 0ms) return arrived + request_patience;
  if (!troubled_since_) return std::nullopt;
  const BootTime at = std::max(*troubled_since_, arrived) + waiter_patience;
  return *wait == wait_forever ? at : std::min(at, arrived + *wait + request_patience);
}

void Session::give_up_on_overdue() {
  for (auto next = pending_.begin(); next != pending_.end();) {
    const auto& [ticket, pending] = *next++;
    if (patience_of(pending).value_or(BootTime::max()) > shared_.now) continue;
    shared_.outcome.answers.push_back({ticket, shared_.unavailable()});
    withdraw(ticket);
  }
  // With nothing to deliver and nothing to undo, there is no reason to keep trying.
  if (troubled_since_ && pending_.empty() && withdrawn_.empty() &&
      *troubled_since_ + request_patience <= shared_.now)
    fail_all({});
}

void Session::fail_all(const Error& error) {
  for (const auto& [ticket, pending] : std::exchange(pending_, {}))
    shared_.outcome.answers.push_back({ticket, error});
  withdrawn_.clear();
  end_write();
  call_.reset();
  watch_.reset();
  troubled_since_.reset();
  seen_ = 0;
  stale_ = fresh_ = false;
}

std::optional<BootTime> Session::wake_at() const {
  BootTime first = BootTime::max();
  if (fresh_) {
    if (needs_lease_ ? shared_.presence.lease() != 0 : !shared_.tokens.busy) first = shared_.now;
  } else if (!call_ && (write_ || stale_)) {
    if (shared_.etcd.ready() && shared_.time) first = retry_at_;
  } else if (!call_ && !pending_.empty()) {
    first = due_.value_or(first);
  }
  for (const auto& [ticket, pending] : pending_)
    first = std::min(first, patience_of(pending).value_or(first));
  return first == BootTime::max() ? std::nullopt : std::optional(first);
}

}  // namespace nodelock::fleet
