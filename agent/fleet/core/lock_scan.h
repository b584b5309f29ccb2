// `list`, `stats` and `ping`, and the agent's own look for locks that nobody asks about any more.
#pragma once

#include "agent/fleet/core/multi_call_request.h"

namespace nodelock::fleet {

class LockScan final : public MultiCallRequest {
 public:
  using Subject = std::variant<List, GetStats, Ping>;
  /// Gets each lock whose record has something that time has ended.
  using Tidy = std::function<void(const std::string& name)>;

  LockScan(Shared& shared, core::Ticket ticket, const Subject& subject, Tidy tidy);

 private:
  void read_page(Micros after = 0s);
  void take_page(const kv::Reply& reply, FleetTime time);
  std::optional<Record> present_record(const kv::Entry& entry, FleetTime time);

  std::optional<List> listing_;
  Tidy tidy_;
  std::string from_;
  Stats stats_;
  bool outdated_ = false;
  std::vector<std::string> damaged_;
};

}  // namespace nodelock::fleet
