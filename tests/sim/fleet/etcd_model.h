// etcd's keys, leases and watches, as far as the fleet agent uses them. nodelock-model-check
// sends the same operations to this and to the real etcd.
#pragma once

#include <functional>
#include <map>

#include "agent/fleet/etcd/kv.h"

namespace nodelock::sim {

namespace kv = fleet::kv;

class EtcdModel {
 public:
  /// For any query but a watch or the list of members.
  kv::Reply apply(const kv::Query& query, Micros now);
  void expire_leases(Micros now);
  /// A new leader gives every lease its whole TTL again.
  void elect(Micros now);
  /// Forgets all earlier revisions.
  void compact();

  kv::Revision revision() const { return revision_; }
  /// Gets each change of a key.
  std::function<void(const kv::Entry&)> on_change = [](const kv::Entry&) {};
  bool over_quota = false;
  /// The write that takes etcd over its quota is applied, and is answered with the alarm all the
  /// same.
  bool next_write_fills = false;

 private:
  struct Lease {
    Micros ttl{};
    Micros ends{};
  };

  kv::Reply read(const std::vector<kv::Range>& ranges) const;
  kv::Found find(const kv::Range& range) const;
  bool holds(const kv::Condition& condition) const;
  kv::Reply transact(const kv::Swap& swap);
  void store(kv::Entry entry);

  std::map<std::string, std::vector<kv::Entry>> versions_;
  std::map<kv::LeaseId, Lease> leases_;
  kv::Revision revision_ = 1;
  kv::Revision compacted_ = 0;
  kv::LeaseId last_lease_ = 0;
};

}  // namespace nodelock::sim
