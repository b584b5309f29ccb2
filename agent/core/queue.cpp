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

}  // namespace

bool Decision::fits(const Terms& terms) const {
  if (lock_.holds.empty()) return true;
  if (terms.mode == Mode::exclusive || terms.mode != lock_.holds.front().terms.mode) return false;
  return terms.mode == Mode::shared || std::ssize(lock_.holds) < terms.slots;
}

/// An owner that asks again gets the hold that it has, with the deadline that it had.
std::optional<Result> Decision::answer_holder(Hold& hold, const Terms& terms) {
  if (hold.ending) return std::nullopt;
  if (hold.terms.mode != terms.mode || hold.terms.slots != terms.slots) {
    return Error{
        .code = Code::conflict,
        .message = format("{} already holds {} as {} (token {}), not as {}", printable(terms.owner),
                          name_, mode_of(hold.terms), hold.token, mode_of(terms)),
        .name = name_,
        .token = hold.token};
  }
  hold.unconfirmed = 0;
  HoldInfo info = view().info(hold);
  info.created = false;
  return info;
}

/// The answer to `waiter`, or nothing if it has to wait. `at_front`: nobody waits before it.
std::optional<Result> Decision::try_grant(const Waiter& waiter, bool at_front) {
  const Terms& terms = waiter.terms;
  if (Hold* own = held_by(terms.party, terms.owner)) return answer_holder(*own, terms);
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
  if (!at_front || !fits(terms)) return std::nullopt;
  return grant(waiter);
}

Result Decision::grant(const Waiter& waiter) {
  if (context_.frozen) return *context_.frozen;
  if (context_.cramped && !waiter.admin) {
    return Error{
        .code = Code::storage,
        .message = "the disk is full, and the rest of the agent's reserve is kept for admins"};
  }
  Usage& usage = context_.usage;
  if (usage.holds >= limits::share(context_.rules.max_holds, waiter.admin)) {
    return Error{
        .code = Code::limit,
        .message = format("the agent has {} holds, the limit{} (max-holds is {})", usage.holds,
                          waiter.admin ? "" : " for callers who are not admins",
                          context_.rules.max_holds)};
  }
  invariant(lock_.holds.empty() || lock_.holds.back().token < usage.next_token, "tokens rise");
  ++usage.holds;
  const Hold& hold = lock_.holds.emplace_back(Hold{.terms = waiter.terms,
                                                   .token = usage.next_token++,
                                                   .acquired = now(),
                                                   .deadline = now() + waiter.terms.ttl,
                                                   .unconfirmed = waiter.ticket});
  record(EventKind::acquired, hold, now());
  HoldInfo info = view().info(hold);
  info.created = true;
  return info;
}

void Decision::serve_waiters() {
  std::size_t ahead = 0;
  const auto leaves = [&](Waiter& waiter) {
    if (waiter.agent != context_.agent) {
      if (ahead == 0 && waiter.claim_by == never && (lock_.halt || fits(waiter.terms))) {
        waiter.claim_by = now() + context_.doubt + claim_period;
      }
      return std::min(waiter.claim_by, waiter.give_up) <= now();
    }
    waiter.claim_by = never;
    std::optional<Result> result = try_grant(waiter, ahead == 0);
    if (!result && waiter.give_up <= now()) result = view().busy(ahead);
    if (result) outcome_.answers.push_back({waiter.ticket, std::move(*result)});
    return result.has_value();
  };
  for (std::size_t i = 0; i < lock_.waiters.size(); ++i) {
    if (leaves(lock_.waiters[i])) continue;
    if (ahead != i) lock_.waiters[ahead] = std::move(lock_.waiters[i]);
    ++ahead;
  }
  context_.usage.waiters -= lock_.waiters.size() - ahead;
  lock_.waiters.resize(ahead);
}

std::optional<Result> Decision::observe(const Observer& observer) const {
  if (observer.token) {
    const Hold* hold = lock_.find(*observer.token);
    if (hold == nullptr || hold->ending) return Named{name_};
  } else if (lock_.halt) {
    return view().halted();
  } else if (lock_.holds.empty()) {
    return Named{name_};
  }
  if (observer.give_up <= now()) return view().busy(0);
  return std::nullopt;
}

void Decision::serve_observers() {
  context_.usage.waiters -= std::erase_if(lock_.observers, [&](const Observer& observer) {
    std::optional<Result> result = observe(observer);
    if (result) outcome_.answers.push_back({observer.ticket, std::move(*result)});
    return result.has_value();
  });
}

}  // namespace nodelock::core
