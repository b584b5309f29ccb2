// A session's round with etcd: decide on a snapshot, swap, and find out what came of it.
#include <algorithm>

#include "agent/core/tally.h"
#include "agent/fleet/core/session.h"

namespace nodelock::fleet {
namespace {

constexpr std::size_t most_key_changes = 56;
/// A write's id stays in the record for at least this long, unless newer ids push it out.
constexpr Micros least_write_id_lifetime = 8s;

}  // namespace

void Session::send() {
  parts_ = parts_wanted();
  if (write_)
    write_->swap.otherwise =
        write_->swap.conditions.empty() ? std::vector<kv::Range>() : ranges_of(parts_);
  call_ = shared_.link.start(write_ ? kv::Query(write_->swap) : kv::Read{ranges_of(parts_)},
                             [this](const kv::Reply& reply) { handle(Replied{reply}); });
}

void Session::on_reply(const kv::Reply& reply) {
  if (reply.fault) return on_fault(*reply.fault);
  const bool swapped = write_ && reply.succeeded;
  if (!swapped && reply.ranges.size() != ranges_of(parts_).size()) return on_fault({});
  back_off_.succeeded();
  stalled_since_.reset();
  if (swapped) {
    if (write_->update.changed) {
      const kv::Revision revision = write_->update.record.empty() ? 0 : reply.revision;
      snapshot_ = {.record = write_->update.record,
                   .bytes = write_->bytes,
                   .record_revision = revision,
                   .revision = reply.revision,
                   .place = snapshot_.place};
    }
    return conclude(*std::exchange(write_, std::nullopt));
  }
  accept_read(reply);
  state_ = State::deciding;
  if (write_) on_lost_swap();
}

void Session::on_lost_swap() {
  Write write = *std::exchange(write_, std::nullopt);
  const auto& write_ids = snapshot_.record.write_ids;
  if (std::any_of(write_ids.begin(), write_ids.end(), [&](const WriteId& id) {
        return id.agent == shared_.self.node->agent && id.write == write.number;
      })) {
    conclude(std::move(write));
    wants_read_ = wants_read_ || !pending_.empty();
    return;
  }
  if (write.update.next_token != write.first_token) {
    token_losses_ += shared_.tokens.has_passed(write.first_token) ? 1 : 0;
    shared_.tokens.claim_failed(write.first_token, write.update.next_token);
  }
  const auto brief =
      std::count_if(write_ids.begin(), write_ids.end(), [](const WriteId& id) { return id.brief; });
  const bool id_may_be_gone = static_cast<std::size_t>(brief) >= most_brief_write_ids ||
                              shared_.now > write.began + least_write_id_lifetime;
  if (!write.resent || !id_may_be_gone) return;
  // Deciding these again could report a refusal for what the first attempt has done.
  for (const auto& [ticket, result] : write.update.answers) {
    const auto found = pending_.find(ticket);
    if (found == pending_.end()) continue;
    const Request& request = found->second.asked.request;
    if (std::holds_alternative<Release>(request) || std::holds_alternative<Resume>(request))
      answer(ticket, shared_.unavailable(false));
  }
}

void Session::on_fault(const kv::Fault& fault) {
  if (fault.lease_gone && write_) {
    shared_.lease.forget(write_->lease);
    write_.reset();
    state_ = State::reading;
  } else if (fault.kind != kv::Fault::Kind::refused) {
    if (write_) write_->resent = true;
    back_off_.failed(shared_.now);
  } else if (write_) {
    on_refused_write(fault.error());
  } else {
    fail_all(fault.error());
  }
}

/// The changes get the refusal. The reads are answered as if what time has ended had been written,
/// which is safe now that no late renewal can be stored either.
void Session::on_refused_write(const Error& refusal) {
  Write write = *std::exchange(write_, std::nullopt);
  shared_.read_only_until = shared_.now + request_timeout;
  shared_.tokens.claim_failed(write.first_token, write.update.next_token);
  std::vector<core::Ticket> refused;
  refused.reserve(write.queued.size() + write.update.answers.size());
  for (const auto& [ticket, key] : write.queued) refused.push_back(ticket);
  for (const auto& [ticket, result] : write.update.answers) {
    const auto found = pending_.find(ticket);
    if (found != pending_.end() && scope_of(found->second.asked.request) == Scope::change_lock)
      refused.push_back(ticket);
  }
  for (const core::Ticket ticket : refused) answer(ticket, refusal);
  withdrawn_.clear();
  stale_keys_.clear();
  stalled_head_.reset();
  if (refused.empty()) {
    conclude({.update = {.answers = std::move(write.update.answers)}});
  } else {
    state_ = pending_.empty() ? State::idle : State::deciding;
  }
}

/// Saves the read where a change is wanted anyway, since the swap itself checks the snapshot. A
/// request that will only wait for news needs no read either.
bool Session::try_last_snapshot() {
  const auto time = snapshot_.revision != 0 ? shared_.clock.read(shared_.now) : std::nullopt;
  if (!time || first_waiter() != nullptr || !snapshot_.record.old_waiters.empty() ||
      shared_.tokens.fault())
    return false;
  snapshot_.queue.reset();
  snapshot_.place.reset();
  RecordUpdate trial = make_update(*time);
  const bool all_succeed = std::all_of(
      trial.answers.begin(), trial.answers.end(),
      [](const core::Answer& each) { return std::holds_alternative<HoldInfo>(each.result); });
  if (!all_succeed || trial.needs_duplicate_check || !trial.newcomers.empty() ||
      trial.answers.empty() != trial.changes.empty())
    return false;
  carry_out(std::move(trial), *time);
  return true;
}

bool Session::decide() {
  const auto time = shared_.clock.read(shared_.now);
  if (!time) return false;
  const Parts wanted = parts_wanted();
  const bool lacks_queue = wanted.waiters && !snapshot_.queue &&
                           std::any_of(pending_.begin(), pending_.end(), [](const auto& entry) {
                             return entry.second.asked.key.empty() &&
                                    entry.second.stage != Stage::arrived &&
                                    std::holds_alternative<Acquire>(entry.second.asked.request);
                           });
  if (lacks_queue) {
    state_ = State::reading;
    return true;
  }
  const std::size_t open = pending_.size();
  RecordUpdate next = make_update(*time);
  if (lacks_something(next)) return pending_.size() != open;
  carry_out(std::move(next), *time);
  return true;
}

/// Asks for what `update` lacks. If that cannot be had, it answers those who need it.
bool Session::lacks_something(const RecordUpdate& update) {
  if (update.needs_duplicate_check) {
    const core::Ticket ticket = *update.needs_duplicate_check;
    const auto refusal = shared_.duplicates.refusal(pending_.at(ticket).asked.arrived);
    refusal ? answer(ticket, *refusal) : shared_.duplicates.ask();
    return true;
  }
  if (const auto fault = shared_.tokens.fault(); fault && update.next_token != first_token()) {
    for (const auto& [ticket, result] : update.answers) {
      if (const auto* hold = std::get_if<HoldInfo>(&result);
          hold != nullptr && hold->created == true)
        answer(ticket, *fault);
    }
    return true;
  }
  lacks_lease_ = !update.newcomers.empty() && shared_.lease.id() == 0;
  if (const auto& refusal = shared_.lease.refusal(); refusal && lacks_lease_) {
    for (const auto& [ticket, waiter] : update.newcomers) answer(ticket, *refusal);
  }
  return lacks_lease_;
}

/// The token is also above those of the holds, in case someone has removed the counter.
Token Session::first_token() const {
  const auto& holds = snapshot_.record.holds;
  return std::max(shared_.tokens.pick(token_losses_), holds.empty() ? 0 : holds.back().token + 1);
}

RecordUpdate Session::make_update(FleetTime time) const {
  UpdateInput input{name_, snapshot_, shared_.self, time, shared_.now, first_token()};
  for (const auto& [ticket, pending] : pending_) {
    if (pending.stage != Stage::arrived) input.requests.push_back(&pending.asked);
  }
  input.withdrawn = withdrawn_;
  input.duplicate = [this](const Asked& asked) {
    return shared_.duplicates.verdict(asked.arrived, snapshot_.record_revision);
  };
  return update_record(input);
}

void Session::carry_out(RecordUpdate update, FleetTime time) {
  if (!pending_.empty() || stalled_head_ || wants_head_) plan_next_look(update, time);
  Write write{.update = std::move(update),
              .withdrawn = withdrawn_,
              .first_token = first_token(),
              .began = shared_.now};
  if (write.update.changed) add_record(write, time.now);
  add_queue_changes(write);
  if (write.swap.changes.empty()) return conclude(std::move(write));
  write_ = std::move(write);
  state_ = State::writing;
}

void Session::add_record(Write& write, core::Instant now) {
  RecordUpdate& update = write.update;
  auto& write_ids = update.record.write_ids;
  write.number = ++shared_.last_write;
  if (!update.record.empty() || !update.changes.empty()) {
    const std::uint64_t agent = shared_.self.node->agent;
    std::erase_if(write_ids, [&](const WriteId& id) { return id.agent == agent; });
    write_ids.push_back({agent, write.number, now, true});
    auto excess = std::count_if(write_ids.begin(), write_ids.end(),
                                [](const WriteId& id) { return id.brief; }) -
                  static_cast<std::ptrdiff_t>(most_brief_write_ids);
    std::erase_if(write_ids, [&](const WriteId& id) { return id.brief && excess-- > 0; });
  }

  kv::Swap& swap = write.swap;
  std::string text = encode(update.record);
  write.bytes = text.size();
  swap.conditions.emplace_back(kv::Unchanged{key(), snapshot_.record_revision});
  swap.changes.push_back(update.record.empty() ? kv::Change(kv::Delete{key()})
                                               : kv::Put{key(), std::move(text)});
  if (update.next_token != write.first_token)
    shared_.tokens.claim(write.first_token, update.next_token, swap);
  const kv::Range queue = shared_.keys.queue(name_);
  if (update.grants_to_head)
    swap.conditions.emplace_back(kv::Empty{snapshot_.place->key + '\0', queue.end});
  if (update.grants_to_newcomer) swap.conditions.emplace_back(kv::Empty{queue.key, queue.end});
}

void Session::add_queue_changes(Write& write) {
  std::set<std::string> leaving;
  for (const auto& [ticket, result] : write.update.answers) {
    Pending& pending = pending_.at(ticket);
    const auto* hold = std::get_if<HoldInfo>(&result);
    pending.maybe_granted = pending.maybe_granted || (hold != nullptr && hold->created == true);
    if (!pending.asked.key.empty() && leaving.size() < most_key_changes)
      leaving.insert(pending.asked.key);
  }
  for (auto key = stale_keys_.begin();
       key != stale_keys_.end() && leaving.size() < most_key_changes; ++key)
    leaving.insert(*key);
  write.removed.assign(leaving.begin(), leaving.end());
  for (const std::string& key : leaving) write.swap.changes.emplace_back(kv::Delete{key});

  // Joining the queue depends on no condition, so it never loses to a holder, nor makes one lose.
  if (write.update.changed) return;
  write.lease = shared_.lease.id();
  for (const auto& [ticket, waiter] : write.update.newcomers) {
    std::string key = shared_.keys.place(name_, snapshot_.revision, ticket);
    if (write.queued.size() == most_key_changes || stale_keys_.contains(key)) break;
    write.swap.changes.emplace_back(kv::Put{key, encode(waiter), write.lease});
    write.queued.emplace(ticket, std::move(key));
  }
}

/// etcd has what `write` says, so its answers may be given.
void Session::conclude(Write write) {
  state_ = State::idle;
  token_losses_ = 0;
  RecordUpdate& update = write.update;
  if (write.number != 0) core::count_commit(shared_.counters, shared_.now - write.began);
  if (update.changed && update.next_token != write.first_token) shared_.tokens.claim_succeeded();
  for (const core::Ticket ticket : write.withdrawn) withdrawn_.erase(ticket);
  shared_.effects.changes.insert(shared_.effects.changes.end(), update.changes.begin(),
                                 update.changes.end());

  for (auto& [ticket, result] : update.answers) {
    // After a long silence, the hold that a waiter was granted may be over already.
    const auto* hold = std::get_if<HoldInfo>(&result);
    const Micros silence = shared_.now - write.began;
    const bool lapsed = hold != nullptr && hold->created && silence > request_timeout &&
                        silence > hold->remaining / 2;
    if (!lapsed) answer(ticket, std::move(result));
    wants_read_ = wants_read_ || lapsed;
  }
  for (const std::string& key : write.removed) stale_keys_.erase(key);
  for (const auto& [ticket, key] : write.queued) {
    const auto found = pending_.find(ticket);
    if (found == pending_.end()) stale_keys_.insert(key);
    if (found == pending_.end()) continue;
    found->second.asked.key = key;
    found->second.lease = write.lease;
  }
  park_those_who_wait();
}

void Session::park_those_who_wait() {
  for (auto& [ticket, pending] : pending_) {
    if (pending.stage == Stage::arrived) continue;
    if (std::holds_alternative<Acquire>(pending.asked.request) && pending.asked.key.empty()) {
      wants_read_ = true;  // it has yet to join the queue
    } else if (std::exchange(pending.stage, Stage::parked) != Stage::parked) {
      shared_.effects.parked.push_back(ticket);
    }
  }
  const Pending* first = first_waiter();
  if (snapshot_.place && (first == nullptr || first->asked.key != snapshot_.place->key))
    snapshot_.place.reset();
  wants_read_ = wants_read_ || (first != nullptr && !snapshot_.place);
}

}  // namespace nodelock::fleet
