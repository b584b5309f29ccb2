// The reads, swaps, watches and lists of locks, in etcd's terms.

#include "agent/fleet/etcd/etcd_store.h"

namespace nodelock::fleet {
namespace {

constexpr std::size_t locks_per_page = 256;
constexpr std::int64_t most_waiters_counted = 16384;
/// A Sequence counts the restores above the revisions, so that it never goes back.
constexpr Sequence revisions_in_a_life = Sequence{1} << 44;

}  // namespace

Sequence EtcdStore::sequence_of(kv::Revision revision) const {
  return etcd_.link.restores() * revisions_in_a_life + revision;
}

StoredLock EtcdStore::lock_of(const kv::Entry& record, kv::Revision as_of) const {
  const bool exists = record.revision != 0 && !record.deleted;
  return {record.value, exists ? std::to_string(record.revision) : "", sequence_of(record.revision),
          sequence_of(as_of)};
}

std::vector<kv::Range> EtcdStore::ranges_of(const std::string& name,
                                            const store::Parts& parts) const {
  const Keys& keys = etcd_.keys;
  const kv::Range queue = keys.queue(name);
  std::vector<kv::Range> ranges{{keys.locks() + name}, {keys.next_token()}};
  if (const auto most = parts.waiters)
    ranges.push_back(
        {queue.key, queue.end, std::max<std::int64_t>(*most, 1), *most == 0, *most > 0});
  if (!parts.place.empty()) ranges.push_back({parts.place, queue.end, 2, true});
  return ranges;
}

kv::Query EtcdStore::query_for(const store::Read& read) const {
  return kv::Read{ranges_of(read.name, read.parts)};
}

store::Reply EtcdStore::reply_to(const store::Read& read, const kv::Reply& reply) {
  if (reply.fault || reply.ranges.size() != ranges_of(read.name, read.parts).size())
    return failure_in(reply);
  auto range = reply.ranges.begin();
  StoredLock lock = lock_of((range++)->first(), reply.revision);
  tokens_.learn_from((range++)->first());
  if (read.parts.waiters) {
    const kv::Found& found = *range++;
    QueueView& queue = lock.queue.emplace(QueueView{.count = found.count});
    for (const kv::Entry& entry : found.entries) queue.entries.push_back({entry.key, entry.value});
  }
  if (const std::string& place = read.parts.place; !place.empty()) {
    const kv::Found& from_own = *range++;
    const std::int64_t ahead = from_own.count - 1;
    if (from_own.first().key == place)
      lock.place = {place, lock.as_of, ahead, ahead > 0 ? from_own.entries.at(1).key : ""};
  }
  return {.lock = std::move(lock)};
}

std::vector<std::string> EtcdStore::places_of(const store::Swap& swap) const {
  std::vector<std::string> places;
  places.reserve(swap.joining.size());
  for (const auto& [ticket, waiter] : swap.joining)
    places.push_back(etcd_.keys.place(swap.name, swap.joining_as_of % revisions_in_a_life, ticket));
  return places;
}

kv::Query EtcdStore::query_for(const store::Swap& swap) {
  const Keys& keys = etcd_.keys;
  kv::Swap txn;
  if (swap.bytes) {
    const std::string key = keys.locks() + swap.name;
    txn.conditions.emplace_back(kv::Unchanged{key, parse_number(swap.version).value_or(0)});
    // After a restore, etcd uses the same revisions again for other contents.
    if (swap.old_bytes && !swap.version.empty())
      txn.conditions.emplace_back(kv::Equal{key, *swap.old_bytes});
    txn.changes.push_back(swap.bytes->empty() ? kv::Change(kv::Delete{key})
                                              : kv::Put{key, *swap.bytes});
  }
  if (swap.next_token != swap.first_token) tokens_.claim(swap.first_token, swap.next_token, txn);
  if (const kv::Range queue = keys.queue(swap.name); swap.head)
    txn.conditions.emplace_back(
        kv::Empty{swap.head->empty() ? queue.key : *swap.head + '\0', queue.end});

  const std::vector<std::string> places = places_of(swap);
  for (const std::string& key : swap.leaving) {
    if (std::find(places.begin(), places.end(), key) == places.end())
      txn.changes.emplace_back(kv::Delete{key});
  }
  auto place = places.begin();
  for (const auto& [ticket, waiter] : swap.joining)
    txn.changes.emplace_back(kv::Put{*place++, waiter, swap.queue_epoch});
  if (!places.empty()) {
    // A join has no record to depend on. So each further copy of it bars all the earlier ones.
    const std::string fence = keys.fence(places.front().substr(keys.prefix.size()));
    const auto bar = [&](int copy) { return format("{}/{:08x}", fence, copy); };
    txn.conditions.emplace_back(kv::Empty{bar(swap.earlier_copies), kv::under(fence + '/').end});
    if (swap.earlier_copies > 0)
      txn.changes.emplace_back(kv::Put{bar(swap.earlier_copies - 1), "", swap.queue_epoch});
  }
  if (!txn.conditions.empty()) txn.otherwise = ranges_of(swap.name, swap.parts);
  return txn;
}

store::Reply EtcdStore::reply_to(const store::Swap& swap, const kv::Reply& reply) {
  const bool grants = swap.next_token != swap.first_token;
  if (reply.fault && reply.fault->lease_gone) {
    lease_.forget(swap.queue_epoch);
    return {store::Outcome::lost};
  }
  if (reply.fault) return failure_in(reply);
  if (reply.succeeded) {
    if (grants) tokens_.claim_succeeded();
    const kv::Entry record{.revision = reply.revision, .deleted = swap.bytes == ""};
    return {.lock = lock_of(record, reply.revision), .places = places_of(swap)};
  }

  store::Reply lost = reply_to(store::Read{swap.name, swap.parts}, reply);
  if (lost.outcome != store::Outcome::done) return lost;
  lost.outcome = store::Outcome::lost;
  lost.lost_its_token = grants && tokens_.has_passed(swap.first_token);
  if (grants) tokens_.claim_failed(swap.first_token, swap.next_token);
  return lost;
}

kv::Query EtcdStore::query_for(const store::Watch& watch) const {
  return kv::Watch{watch.place.empty() ? etcd_.keys.locks() + watch.name : watch.place};
}

store::Reply EtcdStore::reply_to(const store::Watch&, const kv::Reply& reply) const {
  if (reply.fault) return {store::Outcome::unknown};
  if (reply.events.empty()) return {.lock = {.as_of = sequence_of(reply.revision)}};
  return {.lock = lock_of(reply.events.back(), reply.events.back().revision), .is_change = true};
}

kv::Query EtcdStore::query_for(const store::List& list) const {
  const Keys& keys = etcd_.keys;
  const kv::Range records{keys.locks() + list.from, kv::under(keys.locks() + list.prefix).end,
                          locks_per_page + 1};
  const kv::Range waiters{keys.queues() + list.from, kv::under(keys.queues() + list.prefix).end,
                          list.counts_each_queue ? most_waiters_counted : 1, true};
  return kv::Read{{records, waiters}};
}

store::Reply EtcdStore::reply_to(const store::List&, const kv::Reply& reply) const {
  if (reply.fault) return failure_in(reply);
  const Keys& keys = etcd_.keys;
  std::map<std::string, std::size_t> waiting;
  for (const kv::Entry& waiter : reply.ranges[1].entries)
    ++waiting[waiter.key.substr(0, waiter.key.find('\0')).substr(keys.queues().size())];

  store::Reply listed{.waiters = reply.ranges[1].count};
  for (const kv::Entry& entry : reply.ranges[0].entries) {
    const std::string name = entry.key.substr(keys.locks().size());
    if (listed.page.size() == locks_per_page) {
      listed.next_name = name;
    } else {
      listed.page.push_back({name, lock_of(entry, reply.revision), waiting[name]});
    }
  }
  return listed;
}

}  // namespace nodelock::fleet
