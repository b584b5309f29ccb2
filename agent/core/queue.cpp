// Who gets the lock, and when.
#include "agent/core/decision.h"
#include "protocol/base/check.h"
#include "protocol/base/phrases.h"
#include "protocol/base/text.h"

namespace nodelock::core {
namespace {

std::string mode_of(const Terms& terms) {
  return describe(terms.mode,
                  terms.slots > 0 ? std::optional<std::int64_t>(terms.slots) : std::nullopt);
}

/// Returns how many waiters are ahead of `waiter`, up to the highest number that a message shows.
std::size_t count_ahead(const Waiters& waiters, const Waiter& waiter) {
  std::size_t ahead = 0;
  for (auto each = waiters.begin(); &*each != &waiter && ahead <= View::most_counted; ++each)
    ++ahead;
  return ahead;
}

}  // namespace

bool Decision::fits(const Terms& terms) const {
  if (lock_.holds.empty()) return true;
  if (terms.mode == Mode::exclusive || terms.mode != lock_.holds.front().terms.mode) return false;
  return terms.mode == Mode::shared || std::ssize(lock_.holds) < terms.slots;
}

/// An owner that asks again gets the hold that it has, with the deadline that it had.
Result Decision::answer_holder(const Hold& hold, const Waiter& waiter) {
  const Terms& terms = waiter.terms;
  if (hold.terms.mode != terms.mode || hold.terms.slots != terms.slots) {
    return Error{
        .code = Code::conflict,
        .message = format("{} already holds {} as {} (token {}), not as {}", printable(terms.owner),
                          name_, mode_of(hold.terms), hold.token, mode_of(terms)),
        .name = name_,
        .token = hold.token};
  }
  HoldInfo info = view().info(hold);
  // In a fleet, a request may be decided again after its own grant was stored.
  info.created = hold.unconfirmed == waiter.ticket;
  if (hold.unconfirmed != 0 && hold.unconfirmed != waiter.ticket) {
    Hold confirmed = hold;
    confirmed.unconfirmed = 0;
    replace(std::move(confirmed));
  }
  return info;
}

/// Returns the answer to `waiter`, or nullopt if it has to wait. `at_front` means that nobody is
/// ahead of it.
std::optional<Result> Decision::try_grant(const Waiter& waiter, bool at_front) {
  const Terms& terms = waiter.terms;
  const Hold* own = lock_.holds.find_by<ByOwner>(ByOwner::of(waiter));
  if (own != nullptr && !own->ending) return answer_holder(*own, waiter);
  if (lock_.halt) return view().halted();
  if (!lock_.holds.empty() && terms.mode == Mode::slots) {
    const Terms& held = lock_.holds.front().terms;
    if (held.mode == Mode::slots && held.slots != terms.slots) {
      return Error{.code = Code::conflict,
                   .message = format("{} is held with {}, but {} were asked for", name_,
                                     mode_of(held), mode_of(terms)),
                   .name = name_};
    }
  }
  if (own != nullptr || !at_front || !fits(terms)) return std::nullopt;
  return grant(waiter, now());
}

/// A job inside a shared job must not queue behind someone who waits for the outer job. The inner
/// job skips the queue, but its hold cannot outlast the outer hold. Returns nullopt if there is no
/// such outer hold.
std::optional<Result> Decision::grant_within(Token outer, Waiter waiter) {
  const Hold* hold = lock_.holds.find(outer);
  if (hold == nullptr || hold->ending || hold->terms.mode != Mode::shared ||
      lock_.holds.find_by<ByOwner>(ByOwner::of(waiter)) != nullptr) {
    return std::nullopt;
  }
  Terms& terms = waiter.terms;
  if (!waiter.admin && hold->terms.party != terms.party)
    return denied("joining another user's hold");
  if (lock_.halt) return view().halted();
  if (hold->terms.max_hold > 0ms) {
    const Millis left = std::max(to_millis(within_max_hold(*hold, never) - now()), 1ms);
    terms.max_hold = terms.max_hold > 0ms ? std::min(terms.max_hold, left) : left;
    terms.ttl = std::min(terms.ttl, terms.max_hold);
  }
  // A cooldown may last until the policy's max-hold after the grant. So a hold that passes a waiter
  // counts as granted with the outer one.
  const bool passes = !lock_.waiters().empty() || context_.waiting_elsewhere > 0;
  if (!passes || !context_.rules.policy(name_).max_hold) return grant(waiter, now());
  terms.max_hold += to_millis(std::max<Micros>(now() - hold->acquired, 0s));
  return grant(waiter, std::min(hold->acquired, now()));
}

Result Decision::grant(const Waiter& waiter, Instant acquired) {
  Hold wanted{.terms = waiter.terms,
              .token = context_.usage.next_token,
              .acquired = acquired,
              .deadline = now() + waiter.terms.ttl,
              .unconfirmed = waiter.ticket};
  if (auto refusal = check_hold_room(waiter, wanted)) return *refusal;
  invariant(lock_.holds.empty() || lock_.holds.back().token < wanted.token, "tokens rise");
  ++context_.usage.next_token;
  const Hold& hold = add(std::move(wanted));
  record(EventKind::acquired, hold, now());
  HoldInfo info = view().info(hold);
  info.created = true;
  return info;
}

/// Answers one waiter, if any can be answered now. It looks at only a few waiters.
bool Decision::serve_a_waiter() {
  const Waiters& waiters = lock_.waiters();
  if (waiters.empty()) return false;
  const auto serve = [&](const Waiter* waiter) {
    auto result = waiter != nullptr ? try_grant(*waiter, waiter == &waiters.front()) : std::nullopt;
    if (result) answer(take<Waiter>(waiter->place).ticket, std::move(*result));
    return result.has_value();
  };
  if (!lock_.holds.empty()) {
    // The newest hold is also the answer to its owner's other requests.
    if (serve(waiters.find_by<ByOwner>(ByOwner::of(lock_.holds.back())))) return true;
    // These are the waiters that may ask for fewer slots, or for more, than the lock is held with.
    const std::int32_t slots = lock_.holds.front().terms.slots;
    if (slots > 0 &&
        (serve(waiters.first_from<BySlots>(1)) || serve(waiters.first_from<BySlots>(slots + 1))))
      return true;
  }
  if (serve(&waiters.front())) return true;

  const Waiter& first = *waiters.first_from<ByEnd>(Instant::min());
  if (first.give_up > now()) return false;
  const Error busy = view().busy(count_ahead(waiters, first));
  answer(take<Waiter>(first.place).ticket, busy);
  return true;
}

std::optional<Result> Decision::observe(const Observer& observer) const {
  if (observer.token != 0) {
    const Hold* hold = lock_.holds.find(observer.token);
    if (hold == nullptr || (hold->ending && observer.until != Observer::Until::ended))
      return Named{name_};
    if (hold->shortened && observer.until == Observer::Until::shortened)
      return Named{name_, view().info(*hold).remaining};
  } else if (lock_.halt) {
    return view().halted();
  } else if (lock_.holds.empty()) {
    return Named{name_};
  }
  if (observer.give_up <= now()) return view().busy(0);
  return std::nullopt;
}

bool Decision::serve_an_observer() {
  const Observers& observers = lock_.observers();
  if (observers.empty()) return false;
  const auto serve = [&](const Observer* observer) {
    auto result = observer != nullptr ? observe(*observer) : std::nullopt;
    if (result) answer(take<Observer>(observer->id()).ticket, std::move(*result));
    return result.has_value();
  };
  const auto first_of = [&](Token token) {
    return observers.first_from<BySubject>(BySubject::Value{token, Observer::Until::shortened});
  };
  for (auto& news = lock_.queue->news; !news.empty(); news.pop_back()) {
    if (serve(first_of(news.back()))) return true;
  }
  return serve(first_of(0)) || serve(observers.first_from<ByEnd>(Instant::min()));
}

}  // namespace nodelock::core
