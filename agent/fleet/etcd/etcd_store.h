// The store's calls as etcd's reads, transactions and watches. It sends nothing itself: it lists
// what is to be sent, and is given the replies.
//
// Each waiter is a key on this agent's lease. A grant is one transaction: it swaps the record,
// requires that no older waiter exists, moves the token counter past its token, and deletes the
// waiter's key.
#pragma once

#include "agent/fleet/etcd/challenge.h"
#include "agent/fleet/etcd/lease.h"
#include "agent/fleet/etcd/note_calls.h"
#include "agent/fleet/etcd/token_counter.h"

namespace nodelock::fleet {

class EtcdStore final : public store::Store {
 public:
  explicit EtcdStore(const EtcdSettings& settings);

  void send(const store::Outbound& outbound, BootTime now) override;
  std::vector<std::pair<store::Channel, store::Reply>> take_replies(BootTime now) override;
  store::Facts facts(BootTime now) override;
  Token next_token() const override { return tokens_.next(); }
  std::size_t record_bytes() const override { return limits::fleet_record_bytes; }
  Error unavailable(bool lacks_time) const override {
    return etcd_.cluster.unavailable(lacks_time, etcd_.now);
  }
  BootTime keep_up(const store::Needs& wanted, BootTime now) override;
  std::vector<std::string> take_warnings() override;

  // For whoever carries the calls to etcd.
  std::vector<Outgoing> take_outgoing(BootTime now) { return etcd_.link.take_outgoing(now); }
  std::vector<CallId> take_broken_off() { return etcd_.link.take_broken_off(); }
  void receive(CallId id, kv::Reply reply, BootTime now);

 private:
  // etcd_store.cpp
  template <class Query>
  void start(const store::Outbound& outbound, const Query& query);

  // lock_calls.cpp
  kv::Query query_for(const store::Read& read) const;
  kv::Query query_for(const store::Swap& swap);
  kv::Query query_for(const store::Watch& watch) const;
  kv::Query query_for(const store::List& list) const;
  store::Reply reply_to(const store::Read& read, const kv::Reply& reply);
  store::Reply reply_to(const store::Swap& swap, const kv::Reply& reply);
  store::Reply reply_to(const store::Watch& watch, const kv::Reply& reply) const;
  store::Reply reply_to(const store::List& list, const kv::Reply& reply) const;
  std::vector<kv::Range> ranges_of(const std::string& name, const store::Parts& parts) const;
  std::vector<std::string> places_of(const store::Swap& swap) const;
  StoredLock lock_of(const kv::Entry& record, kv::Revision as_of) const;
  Sequence sequence_of(kv::Revision revision) const;

  EtcdParts etcd_;
  Lease lease_{etcd_.link};
  Challenge challenge_;
  TokenCounter tokens_;

  std::map<store::Channel, Call> open_;
  std::map<store::Channel, NoteCall> note_calls_;
  std::vector<std::pair<store::Channel, store::Reply>> replies_;
  std::vector<std::string> warnings_;
  BootTime quiet_until_;
};

}  // namespace nodelock::fleet
