// What a session does once it knows what has come of a read or a write.

#include "agent/fleet/core/session.h"

namespace nodelock::fleet {

void Session::on_round(Round::News news, BootTime now) {
  using Kind = Round::News::Kind;
  if (news.kind == Kind::none) return;
  if (news.kind == Kind::failed) return fail_all(news.error);
  if (news.kind != Kind::stored) on_snapshot();

  if (news.kind == Kind::stored || news.kind == Kind::found) {
    count_commit(news.write, now);
    conclude(std::move(news.write), news.places, now);
  }
  if (news.kind == Kind::found) {
    output_.rarities.push_back("a write is found by its id");
    wants_read_ = wants_read_ || !pending_.empty();
  }
  if (news.kind == Kind::refused) on_refused(std::move(news.write), news.error, now);
  if (news.kind != Kind::in_doubt) return;

  // Deciding these again could report a refusal for what an earlier copy has done.
  for (const auto& [ticket, result] : news.write.update.answers) {
    const auto found = pending_.find(ticket);
    if (found == pending_.end()) continue;
    const Request& request = found->second.asked.request;
    if (!std::holds_alternative<Release>(request) && !std::holds_alternative<Resume>(request))
      continue;
    output_.rarities.push_back("a release stays in doubt");
    give_up_on(ticket, false);
  }
}

/// A waiter whose agent was thought to be gone joins the queue again, at its end.
void Session::on_snapshot() {
  queue_.has_read();
  if (place_asked_for_.empty() || round_.snapshot().place) return;
  for (auto& [ticket, pending] : pending_) {
    if (pending.asked.key != place_asked_for_) continue;
    output_.rarities.push_back("a waiter has lost its place");
    pending.asked.key.clear();
  }
  wants_read_ = true;
}

/// The changes get the refusal. The reads are answered as if what time has ended had been written,
/// which is safe now that no late renewal can be stored either.
void Session::on_refused(Write write, const Error& refusal, BootTime now) {
  output_.was_refused_a_write = true;
  std::vector<core::Ticket> refused;
  refused.reserve(write.swap.joining.size() + write.update.answers.size());
  for (const auto& [ticket, waiter] : write.swap.joining) refused.push_back(ticket);
  for (const auto& [ticket, result] : write.update.answers) {
    const auto found = pending_.find(ticket);
    if (found != pending_.end() && scope_of(found->second.asked.request) == Scope::change_lock)
      refused.push_back(ticket);
  }
  for (const core::Ticket ticket : refused) answer(ticket, refusal);
  withdrawn_.clear();
  queue_ = {};
  wants_read_ = false;
  if (refused.empty()) {
    conclude({.update = {.answers = std::move(write.update.answers)}}, {}, now);
    queue_.read_by(now + request_timeout);
  } else if (pending_.empty()) {
    round_.finish();
  }
}

void Session::count_commit(const Write& write, BootTime now) {
  Output::Commit commit{now - write.began, write.swap.bytes ? write.swap.bytes->size() : 0};
  const auto charge = [&](core::Ticket ticket) {
    const auto found = pending_.find(ticket);
    if (found == pending_.end()) return;
    const Asked& asked = found->second.asked;
    if (!asked.caller.admin && scope_of(asked.request) == Scope::change_lock)
      commit.users.insert(asked.caller.party.uid);
  };
  for (const auto& [ticket, result] : write.update.answers) charge(ticket);
  for (const auto& [ticket, waiter] : write.swap.joining) {
    charge(ticket);
    commit.bytes += waiter.size();
  }
  if (write.number != 0 || !commit.users.empty()) output_.commits.push_back(std::move(commit));
}

/// The store has what `write` says, so its answers may be given.
void Session::conclude(Write write, const std::vector<std::string>& places, BootTime now) {
  round_.finish();
  for (const core::Ticket ticket : write.withdrawn) withdrawn_.erase(ticket);
  output_.changes.insert(output_.changes.end(), write.update.changes.begin(),
                         write.update.changes.end());

  for (auto& [ticket, result] : write.update.answers) {
    // After a long silence, the hold that a waiter was granted may be over already.
    const auto* hold = std::get_if<HoldInfo>(&result);
    const Micros silence = now - write.began;
    if (hold != nullptr && hold->created && silence > request_timeout &&
        silence > hold->remaining / 2) {
      output_.rarities.push_back("a late grant is decided again");
      wants_read_ = true;
    } else {
      answer(ticket, std::move(result));
    }
  }

  for (const std::string& key : write.swap.leaving) queue_.has_left(key);
  auto place = places.begin();
  for (const auto& [ticket, waiter] : write.swap.joining) {
    const auto found = pending_.find(ticket);
    const std::string& key = *place++;
    if (found == pending_.end()) {
      queue_.leave(key);
    } else {
      queue_.has_left(key);
      found->second.asked.key = key;
      found->second.queue_epoch = write.swap.queue_epoch;
    }
  }
  park_those_who_wait();
}

void Session::park_those_who_wait() {
  for (auto& [ticket, pending] : pending_) {
    if (pending.stage == Stage::arrived) continue;
    if (std::holds_alternative<Acquire>(pending.asked.request) && pending.asked.key.empty()) {
      wants_read_ = true;  // it has yet to join the queue
    } else if (std::exchange(pending.stage, Stage::parked) != Stage::parked) {
      output_.parked.push_back(ticket);
    }
  }
  const Pending* first = first_waiter();
  const auto& place = round_.snapshot().place;
  if (place && (first == nullptr || first->asked.key != place->key)) round_.forget_place();
  wants_read_ = wants_read_ || (first != nullptr && !place);
}

}  // namespace nodelock::fleet
