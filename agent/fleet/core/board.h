// The fleet's notes: the rows, orders and attempts of a roll-out. No lock depends on a note.
//
// A note either has a deadline, or must be posted again and again. Such a note is written only when
// its text changes. That it is still being posted shows in a key on a lease, and keeping a lease
// alive writes nothing.
#pragma once

#include "agent/fleet/core/multi_call_request.h"
#include "agent/fleet/record/note.h"

namespace nodelock::fleet {

class Posting final : public MultiCallRequest {
 public:
  Posting(Shared& shared, core::Ticket ticket, std::int64_t uid, Post request);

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
  kv::Revision revision_ = 0;
  bool is_new_ = false;
  bool was_new_ = false;
};

class Unposting final : public MultiCallRequest {
 public:
  Unposting(Shared& shared, core::Ticket ticket, const Unpost& request);
};

class NoteScan final : public MultiCallRequest {
 public:
  NoteScan(Shared& shared, core::Ticket ticket, const ReadNotes& request);

 private:
  void take_page(const kv::Reply& reply, FleetTime time);

  std::string topic_;
};

}  // namespace nodelock::fleet
