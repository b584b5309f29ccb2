// The store's calls as reads and writes of Leases. It sends nothing itself: it lists what is to be
// sent, and is given the replies.
#pragma once

#include "agent/fleet/kubernetes/operation.h"

namespace nodelock::fleet::kube {

class LeaseStore final : public store::Store {
 public:
  LeaseStore(const core::Node& node, Token first_token) : shared_(node, first_token) {}

  void send(const store::Outbound& outbound, BootTime now) override;
  std::vector<std::pair<store::Channel, store::Reply>> take_replies(BootTime now) override;
  store::Facts facts(BootTime now) override;
  Token next_token() const override { return shared_.tokens.next(); }
  std::size_t record_bytes() const override { return most_record_bytes; }
  Error unavailable(bool) const override { return why_unavailable(shared_); }
  BootTime keep_up(const store::Needs& wanted, BootTime now) override;
  std::vector<std::string> take_warnings() override { return std::exchange(shared_.warnings, {}); }

  // For whoever carries the calls to the API server.
  void set_wall_clock(WallTime wall, BootTime now) { shared_.link.clocks.set_own(wall, now); }
  std::vector<Outgoing> take_outgoing(BootTime now) { return shared_.link.take_outgoing(now); }
  std::vector<CallId> take_broken_off() { return shared_.link.take_broken_off(); }
  void receive(CallId id, Reply reply, BootTime now);

 private:
  store::Needs advance_all(BootTime now);
  void advance_watches();
  BootTime probe(TimePrecision precision);
  void forget_idle_locks();

  Shared shared_;
  std::map<store::Channel, std::unique_ptr<Operation>> operations_;
  std::map<store::Channel, ServerLink::Call> record_watches_;
  std::map<store::Channel, Sequence> place_watches_;  ///< with the last ring that each was told of
  std::vector<std::pair<store::Channel, store::Reply>> replies_;
  ServerLink::Call probe_{shared_.link};
  BootTime probed_at_{-1h};
  BootTime quiet_until_;
};

}  // namespace nodelock::fleet::kube
