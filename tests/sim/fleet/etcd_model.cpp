#include "tests/sim/fleet/etcd_model.h"

#include <algorithm>

namespace nodelock::sim {
namespace {

using Kind = kv::Fault::Kind;

kv::Reply no_space() {
  return {kv::Fault{Kind::refused, "database space exceeded", Code::storage, true}};
}

}  // namespace

kv::Reply EtcdModel::apply(const kv::Query& query, Micros now) {
  kv::Reply reply = std::visit(
      Overloaded{[&](const kv::Read& r) {
                   return over_quota && r.ranges.size() > 1 ? no_space() : read(r.ranges);
                 },
                 [&](const kv::Swap& s) {
                   if (over_quota) return no_space();
                   const kv::Reply done = transact(s);
                   over_quota = std::exchange(next_write_fills, false);
                   return over_quota ? no_space() : done;
                 },
                 [&](const kv::GrantLease& grant) {
                   if (over_quota) return no_space();
                   leases_[++last_lease_] = {grant.seconds * 1s, now + grant.seconds * 1s};
                   return kv::Reply{.lease = last_lease_};
                 },
                 [&](const kv::RenewLease& renewal) {
                   const auto lease = leases_.find(renewal.lease);
                   if (lease == leases_.end()) return kv::Reply{};
                   lease->second.ends = now + lease->second.ttl;
                   return kv::Reply{.lease = renewal.lease,
                                    .lease_seconds = lease->second.ttl / 1s};
                 },
                 [](const auto&) { return kv::Reply{}; }},
      query);
  if (!reply.fault) reply.revision = revision_;
  return reply;
}

kv::Reply EtcdModel::read(const std::vector<kv::Range>& ranges) const {
  kv::Reply reply;
  for (const kv::Range& range : ranges) {
    if (range.revision != 0 && range.revision < compacted_)
      return {kv::Fault{Kind::not_now, "compacted"}};
    reply.ranges.push_back(find(range));
  }
  return reply;
}

kv::Found EtcdModel::find(const kv::Range& range) const {
  kv::Found found;
  const std::string end = range.end.empty() ? range.key + '\0' : range.end;
  for (auto key = versions_.lower_bound(range.key); key != versions_.end() && key->first < end;
       ++key) {
    const auto version =
        std::find_if(key->second.rbegin(), key->second.rend(), [&](const kv::Entry& each) {
          return range.revision == 0 || each.revision <= range.revision;
        });
    if (version == key->second.rend() || version->deleted) continue;
    found.entries.push_back(*version);
    if (range.keys_only) found.entries.back().value.clear();
  }
  found.count = std::ssize(found.entries);
  if (range.descending) std::reverse(found.entries.begin(), found.entries.end());
  if (range.newest_first) std::ranges::sort(found.entries, std::greater(), &kv::Entry::revision);
  if (range.limit > 0) found.entries.resize(std::min(range.limit, found.count));
  return found;
}

bool EtcdModel::holds(const kv::Condition& condition) const {
  return std::visit(Overloaded{[&](const kv::Unchanged& c) {
                                 return find({c.key}).first().revision == c.revision;
                               },
                               [&](const kv::Below& c) {
                                 const kv::Found found = find({c.key});
                                 return found.count == 1 && found.first().value < c.bound;
                               },
                               [&](const kv::Equal& c) {
                                 const kv::Found found = find({c.key});
                                 return found.count == 1 && found.first().value == c.value;
                               },
                               [&](const kv::Empty& c) { return find({c.key, c.end}).count == 0; }},
                    condition);
}

kv::Reply EtcdModel::transact(const kv::Swap& swap) {
  if (!std::all_of(swap.conditions.begin(), swap.conditions.end(),
                   [&](const auto& c) { return holds(c); })) {
    return read(swap.otherwise);
  }
  std::vector<kv::Entry> written;
  for (const kv::Change& change : swap.changes) {
    if (const auto* put = std::get_if<kv::Put>(&change)) {
      if (put->lease != 0 && !leases_.contains(put->lease))
        return {kv::Fault{.kind = Kind::not_now, .message = "lease not found", .lease_gone = true}};
      written.push_back({put->key, put->value, 0, put->lease});
    } else {
      const auto& removal = std::get<kv::Delete>(change);
      for (const kv::Entry& entry : find({removal.key, removal.end}).entries)
        written.push_back({.key = entry.key, .deleted = true});
    }
  }
  revision_ += written.empty() ? 0 : 1;
  for (kv::Entry& entry : written) store(std::move(entry));
  return {.succeeded = true};
}

void EtcdModel::store(kv::Entry entry) {
  entry.revision = revision_;
  on_change(versions_[entry.key].emplace_back(entry));
}

void EtcdModel::expire_leases(Micros now) {
  std::erase_if(leases_, [&](const auto& lease) {
    if (lease.second.ends > now) return false;
    kv::Swap removal;
    for (const auto& [key, versions] : versions_) {
      if (versions.back().lease == lease.first) removal.changes.emplace_back(kv::Delete{key});
    }
    transact(removal);
    return true;
  });
}

void EtcdModel::elect(Micros now) {
  for (auto& [id, lease] : leases_) lease.ends = now + lease.ttl;
}

void EtcdModel::compact() {
  compacted_ = revision_;
  std::erase_if(versions_, [](const auto& key) { return key.second.back().deleted; });
  for (auto& [key, versions] : versions_) versions.erase(versions.begin(), versions.end() - 1);
}

}  // namespace nodelock::sim
