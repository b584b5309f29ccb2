// The lock rules. A Decision edits one lock's record in place, and lists the answers and events.
//
// Nothing here does I/O or reads a clock. A backend stores the edited record before it sends any
// answer. If storing fails, the backend runs the undo log and decides again.
#pragma once

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "agent/core/lock.h"
#include "agent/core/rules.h"
#include "agent/core/view.h"

namespace nodelock::core {

/// What all the locks of an agent draw on. Decisions keep it up to date.
struct Usage {
  Token next_token = 1;
  std::size_t holds = 0;
  std::size_t waiters = 0;
  std::size_t observers = 0;
  std::size_t halts = 0;
  std::size_t bytes = 0;  ///< of memory, by bytes_of()
};

// These return an upper bound for the memory that the item takes, its index entries included.
std::size_t bytes_of(const std::string& name, const Hold& hold);
std::size_t bytes_of(const std::string& name, const Waiter& waiter);
std::size_t bytes_of(const std::string& name, const Observer& observer);

/// The work of making, storing or sending so many bytes. A simple step counts 1.
constexpr std::size_t work_for(std::size_t bytes) { return 1 + bytes / 256; }
std::size_t work_for(const Result& result);

/// Returns the event that ended the selected hold, if the backend still knows it.
using Recall =
    std::function<std::optional<Change>(const std::string& name, const Selector&, const Party&)>;

struct Context {
  const Rules& rules;
  Recall recall;
  /// The latest that it can be. New deadlines and times left count from here.
  Moment moment;
  /// How much earlier it may really be. A hold ends only when its deadline has certainly passed.
  Micros uncertainty{};
  Usage usage;
  /// Set while nothing can be stored: the answer to every change. Holds still end.
  std::optional<Error> frozen;
  /// The store is nearly full, so only admins may use more of it.
  bool low_space = false;

  /// Decisions add to `work`. Once it reaches the budget, what can wait is left for later.
  std::size_t work = 0;
  std::size_t budget = SIZE_MAX;

  bool fleet = false;
  /// How many wait ahead of every request, in a queue that is kept outside the record.
  std::size_t waiting_elsewhere = 0;
};

struct Answer {
  Ticket ticket = 0;
  Result result;
};

struct Outcome {
  std::vector<Answer> answers;
  std::vector<Change> changes;
  /// The locks that a process may no longer be bound to.
  std::vector<std::pair<std::string, Process>> unbound;
  /// Run last to first, these put the records back as they were.
  std::vector<std::function<void()>> undo;
};

/// The time of a call does not grow with the lock's holds or waiters.
class Decision {
 public:
  Decision(const std::string& name, Lock& lock, Context& context, Outcome& outcome)
      : name_(name), lock_(lock), context_(context), outcome_(outcome) {}

  /// Decides a valid request for which lock_name() is this lock. It is answered in the outcome,
  /// unless it now waits in the record. `process` is what an acquire's pid stands for.
  /// Returns false if the request has to come again, because the lock is still unsettled. That
  /// never happens to a request about one hold.
  bool decide(Ticket ticket, const Caller& caller, const Request& request, Process process = {});

  /// Applies the time that has passed, then serves the queue, as far as the budget goes. decide()
  /// does this itself; call it when Lock::due() has come.
  void settle();

  /// Nobody will read the answer to `ticket`: forgets the waiter, or takes back the grant.
  void withdraw(Ticket ticket);
  /// Ends as much of what is bound to `process` as the budget allows.
  void process_exited(Process process);

  // These are for an agent's start.
  void end_with_boot(const Hold& hold) { end(hold.token, EventKind::rebooted); }
  void end_with_process(const Hold& hold);
  /// Cuts a hold to limits that were lowered. Returns whether its deadline moved.
  bool enforce_limits(const Hold& old);

  /// Returns whether a hold on these terms could stand beside the present ones.
  bool fits(const Terms& terms) const;
  /// What `request` asks for, with defaults and policy applied.
  Terms terms_of(const Caller& caller, const Acquire& request, Process process = {}) const;
  View view() const { return {name_, lock_, context_.moment, context_.fleet}; }

 private:
  using Selected = std::variant<const Hold*, Error>;

  // requests.cpp
  std::optional<Result> acquire(Ticket, const Caller&, const Acquire&, Process);
  Result renew(const Caller&, const Renew&);
  Result renew_releasing(Hold hold);
  Result status(const Caller&, const Status&);
  std::optional<Result> wait(Ticket, const Caller&, const Wait&);
  Result resume(const Caller&, const Resume&);
  Selected select(const Caller&, const Selector&);
  Selected select_to_change(const Caller&, const Selector&);

  // releases.cpp
  Result release(const Caller&, const Release&);
  Result release_now(const Caller&, const Release&, Hold hold);
  Result release_later(const Caller&, const Release&, Hold hold);
  Result leave_to_its_delay(Hold hold);
  Result halt_after(const Caller&, const Release&, const Error& gone);

  // refusals.cpp
  std::optional<Error> check_terms(const Caller&, const Acquire&, const Terms&) const;
  std::optional<Error> check_ttl(Millis ttl, std::string_view what) const;
  std::optional<Error> check_min_ttl(std::optional<Millis> ttl) const;
  std::optional<Error> check_queue_room(const Caller&, std::size_t bytes) const;
  std::optional<Error> check_memory(bool admin, std::size_t bytes) const;
  std::optional<Error> check_hold_room(const Waiter& waiter, const Hold& hold) const;
  static Error denied(std::string_view what);

  // queue.cpp
  std::optional<Result> try_grant(const Waiter& waiter, bool at_front);
  std::optional<Result> grant_within(Token outer, Waiter waiter);
  Result answer_holder(const Hold& hold, const Waiter& waiter);
  Result grant(const Waiter& waiter, Instant acquired);
  bool serve_a_waiter();
  std::optional<Result> observe(const Observer& observer) const;
  bool serve_an_observer();

  // decision.cpp
  bool has_expired(const Hold& hold) const { return hold.deadline + context_.uncertainty <= now(); }
  void expire(const Hold& hold) { end(hold.token, hold.ending.value_or(EventKind::expired)); }
  /// Returns the place of its event among the changes.
  std::size_t end(Token token, EventKind cause, const Release* release = nullptr);
  /// Halts the lock because of `hold`. An empty `reason` stands for none.
  void halt(const Hold& hold, EventKind cause, Instant at, const std::string& reason);
  void set_halt(std::shared_ptr<const Halt> halt);
  Change& record(EventKind kind, const Hold& hold, Instant at);
  void answer(Ticket ticket, Result result);
  static Instant within_max_hold(const Hold& hold, Instant deadline);
  Instant now() const { return context_.moment.now; }
  Instant after(Millis wait) const { return wait == wait_forever ? never : now() + wait; }
  bool has_budget() const { return context_.work < context_.budget; }

  // edits.cpp: the only changes to the sets of the record. They keep the usage and the undo log.
  template <class Item>
  const Item& add(Item item);
  template <class Item>
  Item take(std::int64_t id);
  const Hold& replace(Hold hold);
  void record_news(Token token);

  const std::string& name_;
  Lock& lock_;
  Context& context_;
  Outcome& outcome_;
};

}  // namespace nodelock::core
