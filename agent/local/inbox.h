// The requests that wait for a decision, and the order in which they get one.
#pragma once

#include <functional>
#include <map>
#include <unordered_map>

#include "agent/core/fair_queue.h"
#include "agent/server/backend.h"

namespace nodelock::local {

struct Queued {
  explicit Queued(agent::Submission&& submitted) : submission(std::move(submitted)) {}

  agent::Submission submission;
  std::optional<core::Process> process;  ///< looked up once, though it may be decided twice

  const Request* request() const { return std::get_if<Request>(&submission.body); }
};

/// Users take turns, and the requests of one connection keep their order.
class Inbox {
  using Requests = std::unordered_map<core::Ticket, Queued>;

 public:
  /// Owns a request that has left the inbox. A request is large, so it is never moved.
  using Taken = Requests::node_type;

  void add(agent::Submission&& submission);
  /// Drops the request, if it is here.
  void withdraw(core::Ticket ticket) { requests_.erase(ticket); }
  /// Returns whether next() may have something, now or after begin_turn().
  bool empty() const { return ready_.empty() && scans_.empty() && held_back_.empty(); }

  /// Admits one scan from an admin and one from another user. Also admits the requests that were
  /// held back for a lock that `is_settled` now.
  void begin_turn(const std::function<bool(const std::string& name)>& is_settled);
  /// Empty if no request is ready.
  Taken next(bool admin);
  /// For a request whose lock is unsettled. The later requests of its connection wait behind it,
  /// unless it is a `wait`.
  void hold_back(Taken taken);
  /// Returns a lock for which a request of an admin is held back, or null.
  const std::string* lock_that_delays_an_admin() const;

 private:
  /// Returns null for a ticket that has been withdrawn.
  const Queued* find(core::Ticket ticket) const;

  Requests requests_;
  core::FairQueue<core::Ticket> ready_;
  /// Scans are let in one by one, so that they keep no renewal waiting.
  core::FairQueue<core::Ticket> scans_;
  /// By connection, and by the ticket of a `wait` or else 0.
  std::map<std::pair<std::uint64_t, core::Ticket>, std::vector<core::Ticket>> held_back_;
};

}  // namespace nodelock::local
