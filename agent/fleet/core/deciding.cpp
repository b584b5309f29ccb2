// How a session decides on a snapshot, and what it then asks the store to write.

#include "agent/fleet/core/session.h"

namespace nodelock::fleet {
namespace {

constexpr std::size_t most_queue_changes = 56;
constexpr Micros longest_look = 20s;
/// A watch can fall silent, and nothing else would tell `nodelock wait` that the quorum is lost.
constexpr Micros look_of_wait = 1s;
constexpr Micros least_expiry_wait = 50ms;

/// No agent's estimate of the time is further ahead than this.
constexpr Micros longest_lead = 6s;

bool needs_no_clock(const Request& request) {
  const auto* release = std::get_if<Release>(&request);
  return release != nullptr && !release->asks_for_delay();
}

bool is_new_grant(const Result& result) {
  const auto* hold = std::get_if<HoldInfo>(&result);
  return hold != nullptr && hold->created == true;
}

void add_write_id(Record& record, const WriteId& own) {
  auto& ids = record.write_ids;
  std::erase_if(ids, [&](const WriteId& id) { return id.agent == own.agent; });
  ids.push_back(own);
  if (ids.size() > most_write_ids) ids.erase(ids.begin(), ids.end() - most_write_ids);
}

}  // namespace

/// Saves the read where a change is wanted anyway, since the swap itself checks the snapshot. A
/// request that will only wait for news needs no read either.
bool Session::try_last_snapshot(const Situation& situation, std::uint64_t& last_write) {
  const Snapshot& snapshot = round_.snapshot();
  if (snapshot.as_of == 0 || !situation.store.time || situation.store.token_fault ||
      first_waiter() != nullptr)
    return false;
  round_.forget_queue();
  round_.forget_place();
  RecordUpdate trial = make_update(situation);
  const bool all_succeed = std::all_of(
      trial.answers.begin(), trial.answers.end(),
      [](const core::Answer& each) { return std::holds_alternative<HoldInfo>(each.result); });
  if (!all_succeed || trial.needs_duplicate_check || !trial.newcomers.empty() ||
      trial.answers.empty() != trial.changes.empty())
    return false;

  plan_next_look(trial, *situation.store.time, situation.now);
  Write write = write_of(std::move(trial), situation, last_write);
  write.swap.old_bytes = snapshot.bytes;
  carry_out(std::move(write));
  return true;
}

bool Session::decide(const Situation& situation, std::uint64_t& last_write) {
  if (!situation.store.time) return release_without_clock(situation, last_write);
  const bool has_newcomer = std::any_of(pending_.begin(), pending_.end(), [](const auto& entry) {
    const Pending& pending = entry.second;
    return pending.stage != Stage::arrived && pending.asked.key.empty() &&
           std::holds_alternative<Acquire>(pending.asked.request);
  });
  if (has_newcomer && !round_.snapshot().queue) {
    round_.read(situation.now);
    return true;
  }

  const std::size_t open = pending_.size();
  RecordUpdate update = make_update(situation);
  if (lacks_something(update, situation)) return pending_.size() != open;
  plan_next_look(update, *situation.store.time, situation.now);
  carry_out(write_of(std::move(update), situation, last_write));
  return true;
}

/// A release cannot make two holders, so it need not wait until the clocks agree. It goes by a time
/// that has certainly come, so that it ends no other hold early.
bool Session::release_without_clock(const Situation& situation, std::uint64_t& last_write) {
  const bool has_release = std::any_of(pending_.begin(), pending_.end(), [](const auto& entry) {
    return entry.second.stage != Stage::arrived && needs_no_clock(entry.second.asked.request);
  });
  if (!situation.store.least_time) return false;
  if (!has_release) {
    // A release must not wait for the answers to earlier requests.
    for (auto& [ticket, pending] : pending_) {
      if (!needs_no_clock(pending.asked.request)) continue;
      pending.stage = Stage::covered;
      round_.read(situation.now);
      return true;
    }
    return false;
  }

  Situation rough = situation;
  core::Instant now = *situation.store.least_time;
  for (const WriteId& id : round_.snapshot().record.write_ids)
    now = std::max(now, id.at - longest_lead);
  rough.store.time = {now, allowed_skew};
  const std::size_t open = pending_.size();
  RecordUpdate update = make_update(rough, true);
  if (lacks_something(update, rough)) return pending_.size() != open;
  wants_read_ = open > update.answers.size();
  carry_out(write_of(std::move(update), rough, last_write));
  return true;
}

/// Asks for what `update` lacks. If that cannot be had, it answers the requests that need it.
bool Session::lacks_something(const RecordUpdate& update, const Situation& situation) {
  const store::Facts& store = situation.store;
  if (const auto ticket = update.needs_duplicate_check) {
    const auto& finding = store.duplicates;
    if (finding && finding->refusal && finding->began >= pending_.at(*ticket).asked.arrived) {
      answer(*ticket, *finding->refusal);
    } else {
      output_.needs.duplicate_check = true;
    }
    return true;
  }
  if (store.token_fault && update.next_token != first_token(situation)) {
    for (const auto& [ticket, result] : update.answers) {
      if (is_new_grant(result)) answer(ticket, *store.token_fault);
    }
    return true;
  }
  if (update.newcomers.empty() || store.queue_epoch != 0) return false;
  output_.needs.queue = true;
  for (const auto& [ticket, waiter] : update.newcomers) {
    if (store.queue_refusal) answer(ticket, *store.queue_refusal);
  }
  return true;
}

/// Tokens need only rise, so a distant node picks one further ahead each time that it loses. The
/// token is also above those of the holds, in case someone has removed the store's counter.
Token Session::first_token(const Situation& situation) const {
  const int losses = round_.token_losses();
  const Token lead = losses < 2 ? 0 : Token{1} << std::min(4 * (losses - 1), 24);
  const auto& holds = round_.snapshot().record.holds;
  return std::max(situation.store.next_token + lead, holds.empty() ? 0 : holds.back().token + 1);
}

RecordUpdate Session::make_update(const Situation& situation, bool only_releases) const {
  const Snapshot& snapshot = round_.snapshot();
  UpdateInput input{name_,          snapshot,
                    situation.self, *situation.store.time,
                    situation.now,  first_token(situation)};
  for (const auto& [ticket, pending] : pending_) {
    if (only_releases && !needs_no_clock(pending.asked.request)) continue;
    if (pending.stage != Stage::arrived) input.requests.push_back(&pending.asked);
  }
  input.withdrawn = withdrawn_;
  input.duplicate = [&](const Asked& asked) {
    const auto& finding = situation.store.duplicates;
    if (!finding) return DuplicateAgent::unknown;
    // If no other agent answered a check, then whoever wrote the record before that check has
    // stopped.
    const bool writer_has_stopped =
        finding->duplicate == DuplicateAgent::none && snapshot.written < finding->as_of;
    return finding->began >= asked.arrived || writer_has_stopped ? finding->duplicate
                                                                 : DuplicateAgent::unknown;
  };
  return update_record(input);
}

void Session::plan_next_look(const RecordUpdate& update, FleetTime time, BootTime now) {
  output_.tidy_at = {{name_, local_time_of(update.tidy_at, time, now)}};
  if (pending_.empty() && !queue_.is_timing_the_head() && !queue_.wants_head()) return;
  const bool waits_for_free_lock =
      std::any_of(pending_.begin(), pending_.end(), [](const auto& entry) {
        const auto* wait = std::get_if<Wait>(&entry.second.asked.request);
        return wait != nullptr && !wait->token;
      });
  queue_.review(round_.snapshot(), update, waits_for_free_lock ? look_of_wait : longest_look, now);

  // The fleet's clocks may run fast, and the uncertainty may shrink.
  const Micros left = update.due == core::never ? Micros(24h) : update.due - time.now;
  const Micros at_least = left - (time.uncertainty - allowed_skew);
  const bool follows_record = is_head(round_.snapshot()) || has_observers();
  expiry_is_near_ = at_least < 1s;
  expiry_at_ = follows_record ? now + std::max(at_least - at_least / limits::fleet_drift_parts,
                                               least_expiry_wait)
                              : BootTime::max();
}

Write Session::write_of(RecordUpdate update, const Situation& situation,
                        std::uint64_t& last_write) {
  Write write{{name_}, std::move(update), withdrawn_, 0, situation.now};
  if (write.update.changed) {
    Record& record = write.update.record;
    write.number = ++last_write;
    if (!record.empty() || !write.update.changes.empty())
      add_write_id(record, {situation.self.node->agent, write.number, situation.store.time->now});

    store::Swap& swap = write.swap;
    swap.bytes = record.empty() ? "" : encode(record);
    swap.version = round_.snapshot().version;
    swap.first_token = first_token(situation);
    swap.next_token = write.update.next_token;
    if (write.update.grants_to_head) swap.head = round_.snapshot().place->key;
    if (write.update.grants_to_newcomer) swap.head = "";
  }
  add_queue_changes(write, situation);
  return write;
}

void Session::add_queue_changes(Write& write, const Situation& situation) {
  std::set<std::string> leaving;
  for (const auto& [ticket, result] : write.update.answers) {
    Pending& pending = pending_.at(ticket);
    pending.maybe_granted = pending.maybe_granted || is_new_grant(result);
    if (!pending.asked.key.empty() && leaving.size() < most_queue_changes)
      leaving.insert(pending.asked.key);
  }
  for (const std::string& key : queue_.leaving()) {
    if (leaving.size() < most_queue_changes) leaving.insert(key);
  }
  store::Swap& swap = write.swap;
  swap.leaving.assign(leaving.begin(), leaving.end());

  // Joining the queue does not depend on the record, so it never loses to a holder, nor makes one
  // lose.
  if (write.update.changed) return;
  swap.queue_epoch = situation.store.queue_epoch;
  swap.joining_as_of = round_.snapshot().as_of;
  for (const auto& [ticket, waiter] : write.update.newcomers) {
    if (swap.joining.size() < most_queue_changes) swap.joining.emplace(ticket, encode(waiter));
  }
}

void Session::carry_out(Write write) {
  const store::Swap& swap = write.swap;
  if (swap.bytes || !swap.leaving.empty() || !swap.joining.empty())
    return round_.swap(std::move(write));
  const BootTime now = write.began;
  conclude(std::move(write), {}, now);
}

}  // namespace nodelock::fleet
