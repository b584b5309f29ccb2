// The reads, swaps and lists of locks. A lock's record and its queue are in one Lease.
#include "agent/fleet/kubernetes/operation.h"

namespace nodelock::fleet::kube {
namespace {

/// The core reads a lock at least every 20 seconds while it has a waiter there.
constexpr Micros place_lifetime = 50s;
constexpr Micros renew_place_within = 32s;

/// The part that a read and a swap have in common.
class LockOperation : public Operation {
 protected:
  LockOperation(Shared& shared, std::string name, store::Parts parts)
      : Operation(shared),
        name_(std::move(name)),
        parts_(std::move(parts)),
        rings_(shared.bell.rings()) {}

  SeenLock& seen() { return shared_.locks[name_]; }
  std::vector<Queued> queue() { return queue_in(seen().lease, shared_.rough_time()); }
  void fetch() { ask(Get{empty_lock(name_, {}).name}); }

  /// Takes the reply to fetch(). Returns false if the operation has ended with it.
  bool take_lock(const Reply& reply) {
    if (!reply.is_good() && !reply.is_missing()) {
      result = failure_of(reply);
    } else if (reply.is_good() && reply.leases.at(0).annotation("name") != name_) {
      result = {store::Outcome::refused,
                {Code::storage,
                 format("the Lease {} is not that of {}", reply.leases.at(0).name, name_)}};
    } else {
      shared_.see(name_, reply.is_good() ? reply.leases.at(0) : Lease{});
    }
    return !result;
  }

  /// Returns the next version of the Lease.
  Lease with_queue(const std::vector<Queued>& queue) {
    Lease lease = seen().lease;
    lease.annotations["queue"] = text_of(queue);
    lease.annotations["changes"] =
        std::to_string(parse_number(lease.annotation("changes")).value_or(0) + 1);
    lease.renewed = shared_.rough_time();
    return lease;
  }

  void ring_head(const std::vector<Queued>& queue) {
    if (queue.empty() ||
        (seen().rung_for == queue.front().key && shared_.now < seen().rung_at + 1s))
      return;
    seen().rung_for = queue.front().key;
    seen().rung_at = shared_.now;
    shared_.bell.ring(queue.front().bell);
  }

  StoredLock lock_with_parts() {
    StoredLock lock = stored_lock(seen(), seen().lease);
    const std::vector<Queued> waiters = queue();
    if (parts_.waiters) lock.queue = {.count = std::ssize(waiters)};
    for (std::int64_t i = 0; i < std::ssize(waiters); ++i) {
      if (i < parts_.waiters.value_or(0))
        lock.queue->entries.push_back({waiters[i].key, waiters[i].waiter});
      if (waiters[i].key == parts_.place)
        lock.place = {parts_.place, rings_, i, i > 0 ? "the bell" : ""};
    }
    if (lock.place && lock.place->ahead == 0) shared_.tokens.read_ahead();
    // The core asks for just the head when that seems to miss its turn. A ring may have been lost.
    if (parts_.waiters == 1 && (!lock.place || lock.place->ahead > 0)) ring_head(waiters);
    return lock;
  }

  std::string name_;
  store::Parts parts_;

 private:
  Sequence rings_;
};

/// It also keeps the places of this agent's waiters alive.
class ReadLock final : public LockOperation {
 public:
  ReadLock(Shared& shared, const store::Read& read)
      : LockOperation(shared, read.name, read.parts) {}

 private:
  void go_on() override { fetch(); }

  void on_reply(const Reply& reply) override {
    constexpr std::int64_t most_tries = 4;
    if (std::exchange(is_renewing_, false)) {
      if (reply.is_conflict() && tries_ < most_tries) return back_off(10ms, 100ms);
      if (reply.is_good()) shared_.see(name_, reply.leases.at(0));
    } else if (!take_lock(reply) || renew_places()) {
      return;
    }
    result = {.lock = lock_with_parts()};
  }

  /// A place ahead of the agent's first waiter has been given up, and is left to lapse.
  bool renew_places() {
    std::vector<Queued> waiters = queue();
    for (Queued& each : waiters) {
      if (!each.key.ends_with(format("-{:x}", shared_.node.agent)) || each.key > parts_.place)
        continue;
      is_renewing_ = is_renewing_ || each.until < shared_.rough_time() + renew_place_within;
      each.until = shared_.rough_time() + place_lifetime;
    }
    if (is_renewing_) ask(Replace{with_queue(waiters)});
    return is_renewing_;
  }

  bool is_renewing_ = false;
};

/// A change of the queue makes the server refuse the write, but does not make the swap lose.
class SwapLock final : public LockOperation {
 public:
  SwapLock(Shared& shared, store::Swap swap)
      : LockOperation(shared, swap.name, swap.parts), swap_(std::move(swap)) {
    shared.tokens.reserve(swap_.next_token);
    if (!shared.locks.contains(name_)) step_ = Step::fetching;
    // Of two keys, the greater one is ahead.
    for (const auto& [ticket, waiter] : swap_.joining)
      places_.push_back(format("{:016x}{:016x}-{:x}", INT64_MAX - swap_.joining_as_of, ~ticket,
                               shared.node.agent));
  }
  ~SwapLock() override {
    if (step_ == Step::claiming) shared_.tokens.drop(swap_.first_token);
  }

 private:
  enum class Step : std::uint8_t { deciding, fetching, creating, claiming, writing };

  void go_on() override {
    if (step_ == Step::claiming) take_claim();
    if (step_ == Step::deciding && !result) decide();
    if (step_ == Step::fetching) fetch();
  }

  void decide() {
    const Lease& lease = seen().lease;
    const std::vector<Queued> waiters = queue();
    const bool record_fits = !swap_.bytes || stored_lock(seen(), lease).version == swap_.version;
    const bool head_fits =
        !swap_.head || *swap_.head == (waiters.empty() ? "" : waiters.front().key);
    const bool has_nothing_to_do =
        !lease.exists() && swap_.bytes.value_or("").empty() && places_.empty();
    if (!record_fits || !head_fits || has_lost_its_token_ || has_nothing_to_do) {
      if (!is_fresh_) {
        step_ = Step::fetching;
      } else if (record_fits && head_fits && !has_lost_its_token_) {
        finish();
      } else {
        result = {.outcome = store::Outcome::lost,
                  .lock = lock_with_parts(),
                  .lost_its_token = has_lost_its_token_};
      }
    } else if (!lease.exists()) {
      step_ = Step::creating;
      ask(Create{empty_lock(name_, shared_.rough_time())});
    } else if (swap_.next_token != swap_.first_token && seen().claimed_for != claim()) {
      step_ = Step::claiming;
      shared_.tokens.claim(swap_.first_token, swap_.next_token);
    } else {
      write(waiters);
    }
  }

  /// Tokens that were claimed before the record changed may be below those of a later grant.
  std::string claim() {
    return format("{} {} {} {}", seen().lease.uid, seen().lease.annotation("written"),
                  swap_.first_token, swap_.next_token);
  }

  void take_claim() {
    const auto outcome = shared_.tokens.outcome(swap_.first_token);
    if (!outcome) return;
    shared_.tokens.drop(swap_.first_token);
    step_ = Step::deciding;
    if (outcome->outcome == store::Outcome::done) {
      seen().claimed_for = claim();
    } else if (outcome->outcome == store::Outcome::lost) {
      has_lost_its_token_ = true;
    } else {
      result = outcome;
    }
  }

  void write(std::vector<Queued> waiters) {
    old_head_ = waiters.empty() ? "" : waiters.front().key;
    std::erase_if(waiters, [&](const Queued& each) {
      return has(swap_.leaving, each.key) && !has(places_, each.key);
    });
    auto place = places_.begin();
    for (const auto& [ticket, waiter] : swap_.joining) {
      const std::string& key = *place++;
      if (std::none_of(waiters.begin(), waiters.end(),
                       [&](const Queued& each) { return each.key == key; }))
        waiters.push_back(
            {key, shared_.bell.name(), shared_.rough_time() + place_lifetime, waiter});
    }
    Lease lease = with_queue(waiters);
    if (!places_.empty() && lease.annotation("queue").size() > most_queue_bytes) {
      result = {store::Outcome::refused,
                {Code::limit,
                 format("the queue of {} fills its object, so it takes no more waiters", name_)}};
      return;
    }
    if (swap_.bytes) {
      lease.annotations["record"] = *swap_.bytes;
      lease.annotations["written"] = shared_.new_mark();
      lease.holder = holders_in(*swap_.bytes);
    }
    step_ = Step::writing;
    is_deleting_ = waiters.empty() && lease.annotation("record").empty();
    ask(is_deleting_ ? Query(deletion_of(lease)) : Replace{lease});
  }

  void on_reply(const Reply& reply) override {
    const Step step = std::exchange(step_, Step::deciding);
    if (step == Step::fetching) {
      is_fresh_ = take_lock(reply);
    } else if (step == Step::creating && reply.is_missing()) {
      result = {store::Outcome::refused, {Code::unavailable, printable(reply.message)}};
    } else if (reply.is_conflict()) {
      on_conflict();
    } else if (!reply.is_good()) {
      result = failure_of(reply);
    } else {
      shared_.see(name_, is_deleting_ && step == Step::writing ? Lease{} : reply.leases.at(0));
      if (step == Step::writing) finish();
    }
  }

  /// A holder goes before those who only join or leave the queue.
  void on_conflict() {
    constexpr std::int64_t most_tries_to_join = 8;
    step_ = Step::fetching;
    back_off(swap_.bytes ? 1ms : 10ms, swap_.bytes ? 10ms : 500ms);
    // This tells the core that the server is answering, so that the waiter is not given up.
    if (!swap_.bytes && swap_.earlier_copies == 0 && tries_ > most_tries_to_join)
      result = {store::Outcome::lost};
  }

  void finish() {
    const std::vector<Queued> waiters = queue();
    if (!waiters.empty() && waiters.front().key != old_head_ && !has(places_, waiters.front().key))
      ring_head(waiters);
    result = {.lock = stored_lock(seen(), seen().lease), .places = places_};
  }

  store::Swap swap_;
  std::vector<std::string> places_;
  Step step_ = Step::deciding;
  bool is_fresh_ = false;  ///< the lock has been read since this swap began
  bool has_lost_its_token_ = false;
  bool is_deleting_ = false;
  std::string old_head_;
};

/// The server sorts by the names of objects, so every page needs all of them.
class ListLocks final : public Operation {
 public:
  ListLocks(Shared& shared, store::List list) : Operation(shared), list_(std::move(list)) {}

 private:
  void go_on() override { ask(Select{labels_of_locks(list_.prefix)}); }

  void on_reply(const Reply& reply) override {
    if (!reply.is_good()) {
      result = failure_of(reply);
      return;
    }
    if (!take_page(reply, labels_of_locks(list_.prefix))) return;
    store::Reply listed;
    for (const Lease& lease : found_) {
      const std::string name = lease.annotation("name");
      const std::size_t waiters = queue_in(lease, shared_.rough_time()).size();
      if (lease.annotation("record").empty() && waiters == 0 &&
          is_abandoned(lease, shared_.rough_time()))
        shared_.link.send_and_forget(deletion_of(lease));
      if (!name.starts_with(list_.prefix) || name < list_.from) continue;
      listed.page.push_back({name, stored_lock({.epoch = 1}, lease), waiters});
      listed.waiters += static_cast<std::int64_t>(waiters);
    }
    std::sort(listed.page.begin(), listed.page.end(),
              [](const auto& a, const auto& b) { return a.name < b.name; });
    result = std::move(listed);
  }

  store::List list_;
};

}  // namespace

StoredLock stored_lock(const SeenLock& seen, const Lease& lease) {
  const std::string record = lease.annotation("record");
  // The fingerprint is for a record that someone has edited by hand.
  const std::string version =
      format("{} {} {}", lease.uid, lease.annotation("written"), fingerprint(record));
  return {.bytes = record, .version = record.empty() ? "" : version, .as_of = seen.as_of(lease)};
}

std::unique_ptr<Operation> operation_for(Shared& shared, const store::Read& read) {
  return std::make_unique<ReadLock>(shared, read);
}

std::unique_ptr<Operation> operation_for(Shared& shared, const store::Swap& swap) {
  return std::make_unique<SwapLock>(shared, swap);
}

std::unique_ptr<Operation> operation_for(Shared& shared, const store::List& list) {
  return std::make_unique<ListLocks>(shared, list);
}

}  // namespace nodelock::fleet::kube
