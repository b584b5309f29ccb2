// Dispatch, and every way in which a hold ends.
#include "agent/core/decision.h"

#include <algorithm>

#include "protocol/base/text.h"

namespace nodelock::core {
namespace {

/// Such a request need not wait until its lock is settled.
bool is_about_one_hold(const Request& request) {
  return std::visit(
      Overloaded{[](const Renew&) { return true; }, [](const Release&) { return true; },
                 [](const Status& status) { return !status.which.any(); },
                 [](const Wait& wait) { return wait.token.has_value(); },
                 [](const auto&) { return false; }},
      request);
}

}  // namespace

bool Decision::decide(Ticket ticket, const Caller& caller, const Request& request,
                      Process process) {
  using Maybe = std::optional<Result>;
  ++context_.work;
  if (lock_.due(context_.uncertainty) <= now()) settle();
  if (lock_.unsettled && !is_about_one_hold(request)) return false;

  const std::size_t changes = outcome_.changes.size();
  Maybe result = std::visit(
      Overloaded{[&](const Acquire& r) -> Maybe { return acquire(ticket, caller, r, process); },
                 [&](const Renew& r) -> Maybe { return renew(caller, r); },
                 [&](const Release& r) -> Maybe { return release(caller, r); },
                 [&](const Status& r) -> Maybe { return status(caller, r); },
                 [&](const Wait& r) -> Maybe { return wait(ticket, caller, r); },
                 [&](const Resume& r) -> Maybe { return resume(caller, r); },
                 [](const AboutNoLock auto&) -> Maybe {
                   return Error{.message = "not a request about a lock"};
                 }},
      request);
  if (result) {
    answer(ticket, std::move(*result));
  } else if (caller.admin) {
    lock_.queue->has_admin = true;
  }
  if (outcome_.changes.size() != changes && lock_.queue) settle();
  return true;
}

void Decision::settle() {
  const auto expire_a_hold = [&] {
    const Hold* first = lock_.holds.first_from<ByEnd>(Instant::min());
    if (first == nullptr || !has_expired(*first)) return false;
    expire(*first);
    return true;
  };
  do {
    lock_.unsettled = expire_a_hold() || serve_a_waiter() || serve_an_observer();
  } while (lock_.unsettled && has_budget());
  if (lock_.waiters().empty() && lock_.observers().empty()) lock_.queue.reset();
}

std::size_t Decision::end(Token token, EventKind cause, const Release* release) {
  const bool halts = release != nullptr && release->halt == true;
  const Hold hold = take<Hold>(token);
  const Instant at = std::min(now(), hold.deadline);
  const std::size_t place = outcome_.changes.size();
  record(cause, hold, at);
  record_news(token);
  const bool is_forced = cause == EventKind::revoked && (release != nullptr || hold.ending);
  const bool meant = hold.ending || cause == EventKind::released || cause == EventKind::revoked;
  if (halts || (is_forced && hold.terms.halts_if_forced) ||
      (!meant && hold.terms.on_expiry == OnExpiry::halt)) {
    halt(hold, cause, at, halts ? release->reason : "");
  }
  return place;
}

void Decision::halt(const Hold& hold, EventKind cause, Instant at, const std::string& reason) {
  Halt halt{hold.token, hold.terms.owner, cause, at};
  if (const auto& node = hold.terms.party.node) halt.node = node->name;
  if (!reason.empty()) halt.reason = reason;
  set_halt(std::make_shared<Halt>(std::move(halt)));
  record(EventKind::halted, hold, at);
}

void Decision::set_halt(std::shared_ptr<const Halt> halt) {
  context_.usage.halts += halt ? 1 : 0;
  context_.usage.halts -= lock_.halt ? 1 : 0;
  outcome_.undo.emplace_back([&lock = lock_, old = lock_.halt] { lock.halt = old; });
  lock_.halt = std::move(halt);
}

void Decision::withdraw(Ticket ticket) {
  ++context_.work;
  const auto id = static_cast<std::int64_t>(ticket);
  if (lock_.observers().find(id) != nullptr) take<Observer>(id);
  if (const Waiter* waiter = lock_.waiters().find_by<ByTicket>(ticket)) take<Waiter>(waiter->place);
  if (const Hold* hold = lock_.holds.find_by<ByTicket>(ticket)) {
    const std::size_t place = end(hold->token, EventKind::revoked);
    outcome_.changes[place].event.reason = "the grant could not be delivered";
  }
  lock_.unsettled = true;
}

void Decision::process_exited(Process process) {
  lock_.unsettled = true;
  while (has_budget()) {
    if (const Waiter* waiter = lock_.waiters().find_by<ByProcess>(process)) {
      answer(take<Waiter>(waiter->place).ticket,
             Error{.code = Code::invalid,
                   .message = format("process {} exited during the wait", process.pid)});
    } else if (const Hold* hold = lock_.holds.find_by<ByProcess>(process)) {
      end_with_process(*hold);
    } else {
      return;
    }
  }
}

void Decision::end_with_process(const Hold& hold) {
  end(hold.token, hold.deadline <= now() ? EventKind::expired : EventKind::process_exited);
}

bool Decision::enforce_limits(const Hold& old) {
  const Millis max_ttl = context_.rules.max_ttl_of(name_);
  const Millis max_hold = context_.rules.max_hold_of(name_, old.terms.max_hold);
  const Millis ttl = std::min({old.terms.ttl, max_ttl, max_hold > 0ms ? max_hold : max_ttl});
  if (max_hold == old.terms.max_hold && ttl == old.terms.ttl && old.deadline <= now() + max_ttl)
    return false;

  Hold hold = old;
  hold.terms.max_hold = max_hold;
  hold.terms.ttl = ttl;
  hold.deadline = within_max_hold(hold, std::min(hold.deadline, now() + max_ttl));
  hold.latest_end = within_max_hold(hold, hold.latest_end);
  const bool is_cut = hold.deadline < old.deadline;
  record(EventKind::renewed, replace(std::move(hold)), now());
  return is_cut;
}

Change& Decision::record(EventKind kind, const Hold& hold, Instant at) {
  context_.work +=
      work_for(2 * (name_.size() + hold.terms.owner.size() + hold.terms.reason.size()));
  return outcome_.changes.emplace_back(Change{{.kind = kind,
                                               .name = name_,
                                               .token = hold.token,
                                               .owner = hold.terms.owner,
                                               .uid = hold.terms.party.uid,
                                               .at = context_.moment.wall(at),
                                               .reason = hold.terms.reason},
                                              at});
}

void Decision::answer(Ticket ticket, Result result) {
  context_.work += work_for(result);
  outcome_.answers.push_back({ticket, std::move(result)});
}

Instant Decision::within_max_hold(const Hold& hold, Instant deadline) {
  if (hold.terms.max_hold == 0ms) return deadline;
  return std::min(deadline, hold.acquired + hold.terms.max_hold);
}

}  // namespace nodelock::core
