// The seam between the server and whatever keeps the locks. No libuv here.
#pragma once

#include <optional>
#include <string>
#include <variant>

#include "agent/core/lock.h"

namespace nodelock::agent {

using core::Ticket;

struct Submission {
  Ticket ticket = 0;
  core::Caller caller;
  /// A valid request, or the refusal of a bad one, which has to keep its place in the order.
  std::variant<Error, Request> body;
  std::uint64_t connection = 0;  ///< the requests of one connection are decided in order
};

/// Where a backend's answers go.
class Sink {
 public:
  virtual ~Sink() = default;
  /// Once for each ticket, and only when all that it shows is durable. A withdrawn one is ignored.
  virtual void answer(Ticket ticket, Result& result) = 0;
  /// The request is decided and now waits; its answer comes later, out of order.
  virtual void parked(Ticket ticket) = 0;
  virtual void publish(const Event& event) = 0;
};

class Backend {
 public:
  virtual ~Backend() = default;

  /// Returns how many undecided requests of one connection it can take and still decide them in
  /// order.
  virtual std::size_t window() const = 0;
  /// Only queues: nothing is answered before turn().
  virtual void submit(Submission&& submission) = 0;
  /// The client will never read the answer to `ticket`, about the lock `name` (or "").
  /// Drops the request if it is undecided, and takes back a grant.
  virtual void withdraw(Ticket ticket, const std::string& name) = 0;
  /// Runs once in every turn of the loop, after its I/O.
  virtual void turn(Sink& sink) = 0;
  /// Returns when turn() next has work, even without I/O.
  virtual std::optional<BootTime> wake_at() const = 0;
};

}  // namespace nodelock::agent
