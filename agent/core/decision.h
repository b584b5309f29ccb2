// The rules: (one lock's record, now, a request) -> a new record, replies and events.
//
// Nothing here does I/O or reads a clock. A backend makes the new record durable before it sends
// any of the replies. If it cannot, it throws all three away, and may decide again on another copy.
#pragma once

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "agent/core/lock.h"
#include "agent/core/rules.h"
#include "agent/core/view.h"

namespace nodelock::core {

/// How long another node's agent has to take the lock for its waiter, once it is that one's turn.
constexpr Micros claim_period = 5s;

/// What all the locks of an agent draw on. Decisions keep it up to date.
struct Usage {
  Token next_token = 1;
  std::size_t holds = 0;
  std::size_t waiters = 0;  ///< observers too
};

/// How the hold that a caller means ended, if the backend still knows.
using Recall =
    std::function<std::optional<Change>(const std::string& name, const Selector&, const Party&)>;

struct Context {
  const Rules& rules;
  Recall recall;
  /// The latest that it can be. New deadlines and times left count from here.
  Moment moment;
  /// How much earlier it may really be. A hold ends only when its deadline has certainly passed.
  Micros doubt{};
  Usage usage;
  std::uint64_t agent = 0;  ///< who decides, as in Waiter::agent; 0 outside a fleet
  /// Set while nothing can be stored: the answer to every change. Holds still end.
  std::optional<Error> frozen;
  /// What space is left in the store is kept for admins.
  bool cramped = false;
};

struct Answer {
  Ticket ticket = 0;
  Result result;
};

struct Outcome {
  std::vector<Answer> answers;
  std::vector<Change> changes;
};

class Decision {
 public:
  Decision(const std::string& name, Lock& lock, Context& context, Outcome& outcome)
      : name_(name), lock_(lock), context_(context), outcome_(outcome) {}

  /// Decides a valid request for which lock_name() is this lock. It is answered in the outcome,
  /// unless it now waits in the record. `process` is what an acquire's pid stands for.
  void decide(Ticket ticket, const Caller& caller, const Request& request, Process process = {});

  /// Applies the time that has passed, then serves the queue. decide() does this itself; call it
  /// when Lock::due() has come, and after any of the calls below.
  void settle();

  /// Nobody will read the answer to `ticket`: forgets the waiter, or takes back the grant.
  void withdraw(Ticket ticket);
  /// Forgets the waiters of agents that have vanished.
  void withdraw_unless(const std::function<bool(std::uint64_t agent)>& present);
  void process_exited(Process process);
  /// The node booted at `boot`, since this record was stored.
  void rebooted(Instant boot);
  /// Cuts holds to limits that were lowered. Returns how many deadlines moved.
  std::size_t enforce_limits();

  View view() const { return {name_, lock_, context_.moment, context_.agent != 0}; }

 private:
  // requests.cpp
  std::optional<Result> acquire(Ticket, const Caller&, const Acquire&, Process);
  Result renew(const Caller&, const Renew&);
  Result release(const Caller&, const Release&);
  Result status(const Caller&, const Status&);
  std::optional<Result> wait(Ticket, const Caller&, const Wait&);
  Result resume(const Caller&, const Resume&);
  std::optional<Error> check_ttl(Millis ttl, std::string_view what) const;
  std::optional<Error> check_min_ttl(std::optional<Millis> ttl) const;
  std::optional<Error> check_queue_room(const Caller&) const;
  std::variant<Hold*, Error> select(const Caller&, const Selector&);
  std::variant<Hold*, Error> select_to_change(const Caller&, const Selector&);

  // queue.cpp
  std::optional<Result> try_grant(const Waiter& waiter, bool at_front);
  std::optional<Result> answer_holder(Hold& hold, const Terms& terms);
  Result grant(const Waiter& waiter);
  bool fits(const Terms& terms) const;
  void serve_waiters();
  std::optional<Result> observe(const Observer& observer) const;
  void serve_observers();

  // decision.cpp
  template <class Cause>
  void end_holds(Cause cause_of);
  void end(Token token, EventKind kind, const std::string& reason, const Caller* by);
  Change& record(EventKind kind, const Hold& hold, Instant at);
  Hold* held_by(const Party& party, const std::string& owner);
  static Instant within_max_hold(const Hold& hold, Instant deadline);
  Instant now() const { return context_.moment.now; }
  Instant after(Millis wait) const { return wait == wait_forever ? never : now() + wait; }

  const std::string& name_;
  Lock& lock_;
  Context& context_;
  Outcome& outcome_;
};

}  // namespace nodelock::core
