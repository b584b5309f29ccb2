// The requests that wait for a decision, and the order in which they get one.
#pragma once

#include <functional>
#include <map>
#include <unordered_set>

#include "agent/server/backend.h"
#include "agent/server/fair_queue.h"

namespace nodelock::local {

struct Queued {
  agent::Submission submission;
  std::optional<core::Process> process;  ///< looked up once, though it may be decided twice

  const Request* request() const { return std::get_if<Request>(&submission.body); }
};

/// Users take turns, and the requests of one connection keep their order.
class Inbox {
 public:
  void add(agent::Submission&& submission);
  /// Drops the request, if it is here.
  void withdraw(core::Ticket ticket);
  /// Whether next() may have something, now or after begin_turn().
  bool empty() const { return ready_.empty() && scan_order_.empty() && held_back_.empty(); }

  /// Lets in a scan of an admin and one of another user, and the requests that were held back for a
  /// lock that `is_settled` now.
  void begin_turn(const std::function<bool(const std::string& name)>& is_settled);
  std::optional<Queued> next(bool admin);
  /// For a request whose lock is unsettled. The later requests of its connection wait behind it.
  void hold_back(Queued queued);

 private:
  std::unordered_set<core::Ticket> tickets_;
  agent::FairQueue<Queued> ready_;
  /// Scans are let in one by one, so that they keep no renewal waiting.
  std::map<core::Ticket, Queued> scans_;
  agent::FairQueue<core::Ticket> scan_order_;
  std::map<std::uint64_t, std::vector<Queued>> held_back_;  ///< by connection
};

}  // namespace nodelock::local
