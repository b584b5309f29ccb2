// Dispatch, and every way in which a hold ends.
#include "agent/core/decision.h"

#include <algorithm>

#include "protocol/base/check.h"
#include "protocol/base/text.h"

namespace nodelock::core {

void Decision::decide(Ticket ticket, const Caller& caller, const Request& request,
                      Process process) {
  using Maybe = std::optional<Result>;
  if (lock_.due(context_.doubt) <= now()) settle();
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
  if (result) outcome_.answers.push_back({ticket, std::move(*result)});
  if (outcome_.changes.size() != changes) settle();
}

/// Ends each hold for which `cause_of` gives a cause, and halts the lock if its terms say so.
template <class Cause>
void Decision::end_holds(Cause cause_of) {
  context_.usage.holds -= std::erase_if(lock_.holds, [&](const Hold& hold) {
    const std::optional<EventKind> cause = cause_of(hold);
    if (!cause) return false;
    const Instant at = std::min(now(), hold.deadline);
    record(*cause, hold, at);
    const bool meant = hold.ending || cause == EventKind::released || cause == EventKind::revoked;
    if (!meant && hold.terms.on_expiry == OnExpiry::halt) {
      lock_.halt = std::make_shared<Halt>(Halt{hold.token, hold.terms.owner, *cause, at});
      record(EventKind::halted, hold, at);
    }
    return true;
  });
}

void Decision::end(Token token, EventKind kind, const std::string& reason, const Caller* by) {
  const std::size_t changes = outcome_.changes.size();
  end_holds([&](const Hold& h) { return h.token == token ? std::optional(kind) : std::nullopt; });
  invariant(outcome_.changes.size() == changes + 1, "a release ends exactly one hold");
  Event& event = outcome_.changes.back().event;
  event.reason = reason;
  if (by != nullptr && by->party.uid != event.uid) event.by_uid = by->party.uid;
}

void Decision::settle() {
  end_holds([&](const Hold& hold) -> std::optional<EventKind> {
    if (hold.deadline + context_.doubt > now()) return std::nullopt;
    return hold.ending.value_or(EventKind::expired);
  });
  serve_waiters();
  serve_observers();
}

void Decision::withdraw(Ticket ticket) {
  const auto is_it = [&](const auto& waiting) { return waiting.ticket == ticket; };
  context_.usage.waiters -=
      std::erase_if(lock_.waiters, is_it) + std::erase_if(lock_.observers, is_it);
  const auto hold = std::find_if(lock_.holds.begin(), lock_.holds.end(),
                                 [&](const Hold& h) { return h.unconfirmed == ticket; });
  if (hold != lock_.holds.end()) {
    end(hold->token, EventKind::revoked, "the grant could not be delivered", nullptr);
  }
}

void Decision::withdraw_unless(const std::function<bool(std::uint64_t)>& present) {
  context_.usage.waiters -=
      std::erase_if(lock_.waiters, [&](const Waiter& waiter) { return !present(waiter.agent); });
}

void Decision::process_exited(Process process) {
  end_holds([&](const Hold& hold) -> std::optional<EventKind> {
    if (hold.terms.process != process) return std::nullopt;
    return hold.deadline <= now() ? EventKind::expired : EventKind::process_exited;
  });
  context_.usage.waiters -= std::erase_if(lock_.waiters, [&](const Waiter& waiter) {
    if (waiter.terms.process != process) return false;
    outcome_.answers.push_back(
        {waiter.ticket,
         Error{.code = Code::invalid,
               .message = format("process {} exited during the wait", process.pid)}});
    return true;
  });
}

void Decision::rebooted(Instant boot) {
  end_holds([&](const Hold& hold) -> std::optional<EventKind> {
    if (!hold.terms.this_boot || hold.deadline <= boot) return std::nullopt;
    return EventKind::rebooted;
  });
}

std::size_t Decision::enforce_limits() {
  const Millis max_ttl = context_.rules.max_ttl_of(name_);
  std::size_t cut = 0;
  for (Hold& hold : lock_.holds) {
    Terms& terms = hold.terms;
    const auto before = std::tuple(terms.ttl, terms.max_hold, hold.deadline);
    terms.max_hold = context_.rules.max_hold_of(name_, terms.max_hold);
    terms.ttl = std::min({terms.ttl, max_ttl, terms.max_hold > 0ms ? terms.max_hold : max_ttl});
    const Instant deadline =
        within_max_hold(hold, std::min(hold.deadline, now() + context_.doubt + max_ttl));
    cut += deadline < hold.deadline ? 1 : 0;
    hold.deadline = deadline;
    if (before != std::tuple(terms.ttl, terms.max_hold, deadline))
      record(EventKind::renewed, hold, now());
  }
  return cut;
}

Change& Decision::record(EventKind kind, const Hold& hold, Instant at) {
  return outcome_.changes.emplace_back(Change{{.kind = kind,
                                               .name = name_,
                                               .token = hold.token,
                                               .owner = hold.terms.owner,
                                               .uid = hold.terms.party.uid,
                                               .at = context_.moment.wall(at),
                                               .reason = hold.terms.reason},
                                              at});
}

Hold* Decision::held_by(const Party& party, const std::string& owner) {
  for (Hold& hold : lock_.holds) {
    if (hold.terms.owner == owner && hold.terms.party == party) return &hold;
  }
  return nullptr;
}

Instant Decision::within_max_hold(const Hold& hold, Instant deadline) {
  if (hold.terms.max_hold == 0ms) return deadline;
  return std::min(deadline, hold.acquired + hold.terms.max_hold);
}

}  // namespace nodelock::core
