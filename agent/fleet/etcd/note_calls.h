// The store's calls for notes, as etcd's reads and transactions.
//
// A note that does not exist has no revision to compare. So its creation depends on the topic's
// fence, which each sweep moves. A sign of life is a key on a lease, and keeping a lease alive
// writes nothing.
#pragma once

#include "agent/fleet/etcd/parts.h"

namespace nodelock::fleet {

/// Serves one call. Destroying it breaks the call off.
class NoteCall {
 public:
  using Done = std::function<void(store::Reply)>;

  NoteCall(EtcdParts& etcd, bool urgent, Done done)
      : etcd_(etcd), urgent_(urgent), done_(std::move(done)) {}
  NoteCall(const NoteCall&) = delete;
  NoteCall& operator=(const NoteCall&) = delete;

  void start(const store::GetNote& get);
  void start(const store::PutNote& put);
  void start(const store::ListNotes& list);
  void start(const store::SweepNotes& sweep);
  void start(const store::AwaitNotes& await);
  void start(const store::FindNode&) { done_({}); }
  void start(const store::Probe& probe);
  bool is_open() const { return call_ || watch_; }

 private:
  /// `then` is called unless etcd fails or refuses.
  void ask(kv::Query query, const Link::Handler& then);
  void grant_lease(const store::PutNote& put);
  void write(const store::PutNote& put, kv::LeaseId new_lease);

  EtcdParts& etcd_;
  bool urgent_;
  Done done_;
  Call call_;
  Call watch_;
};

}  // namespace nodelock::fleet
