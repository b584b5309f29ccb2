// The fleet's notes: the rows, orders and attempts of a roll-out. No lock depends on a note.
//
// A write that has timed out can land later. So every write is conditional, and every change that
// is acknowledged is a write, which makes the earlier ones fail. A note that does not exist has no
// revision to compare, so its creation also depends on the topic's fence, which each removal moves.
//
// A note either has a deadline, or must be posted again and again. Such a note is written only when
// its text changes. That it is still being posted shows in a key on a lease, and keeping a lease
// alive writes nothing.
#pragma once

#include "agent/fleet/etcd/multi_call_request.h"
#include "agent/fleet/record/note.h"

namespace nodelock::fleet {

class Posting final : public MultiCallRequest {
 public:
  Posting(EtcdParts& etcd, std::int64_t uid, Post request);

 private:
  void read();
  void compare(const kv::Reply& reply, FleetTime time);
  void grant_lease();
  void write(kv::LeaseId new_lease);

  Post request_;
  std::int64_t uid_;
  std::string suffix_;
  StoredNote note_;
  core::Instant now_;
  std::vector<kv::Condition> conditions_;  ///< that nothing has changed since the read
  bool must_write_ = false;
  bool is_new_ = false;
  bool was_new_ = false;
};

class Unposting final : public MultiCallRequest {
 public:
  Unposting(EtcdParts& etcd, Unpost request);

 private:
  kv::Range meant() const;
  void read();
  void remove(const kv::Found& notes, FleetTime time);

  Unpost request_;
  Named answer_;
};

class NoteScan final : public MultiCallRequest {
 public:
  NoteScan(EtcdParts& etcd, const ReadNotes& request);

 private:
  void take_page(const kv::Reply& reply, FleetTime time);

  std::string topic_;
};

}  // namespace nodelock::fleet
