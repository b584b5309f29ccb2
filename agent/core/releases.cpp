// A release: at once, after a delay or a cooldown, or by force.
#include "agent/core/decision.h"

namespace nodelock::core {

Result Decision::release(const Caller& caller, const Release& request) {
  const auto selected = select_to_change(caller, request.which);
  if (const auto* error = std::get_if<Error>(&selected))
    return request.halt_if_gone == true ? halt_after(caller, request, *error) : *error;
  Hold hold = *std::get<const Hold*>(selected);
  const bool may_extend = !request.force && !hold.ending;
  if (auto refusal = check_ttl(request.after.value_or(0ms), "delay"); refusal && may_extend)
    return *refusal;
  if (request.halt == true && !caller.admin) return denied("halting a lock");
  if (context_.frozen) return *context_.frozen;
  if (request.keep_delay == true && hold.ending == EventKind::released)
    return leave_to_its_delay(std::move(hold));

  // The holder may estimate the time differently, and must still get its whole grace.
  const bool gives_grace = request.force && hold.terms.grace > 0ms;
  const Instant ends =
      now() + (gives_grace && !request.after ? hold.terms.grace + context_.uncertainty
                                             : Micros(request.after.value_or(0ms)));
  const Instant latest_end = hold.ending ? std::max(hold.latest_end, hold.deadline) : never;
  if (request.cooldown && may_extend) {
    // The holder's own max-hold was for its work. Only the policy limits a cooldown.
    hold.terms.max_hold = context_.rules.max_hold_of(name_, 0ms);
    hold.terms.grace = 0ms;
    const Millis cooldown = std::min(*request.cooldown, context_.rules.max_ttl_of(name_));
    hold.deadline = std::max(within_max_hold(hold, hold.acquired + cooldown), now());
  } else {
    hold.deadline = may_extend ? within_max_hold(hold, ends) : std::min(hold.deadline, ends);
  }
  hold.latest_end = gives_grace ? within_max_hold(hold, std::min(latest_end, ends)) : Instant{};
  if (ends > now() || hold.deadline > now()) return release_later(caller, request, std::move(hold));
  return release_now(caller, request, std::move(hold));
}

/// A hold that was forced counts as revoked, even if its holder ends it before the delay is over.
Result Decision::release_now(const Caller& caller, const Release& request, Hold hold) {
  const bool was_forced = std::exchange(hold.ending, std::nullopt) == EventKind::revoked;
  const bool is_forced = was_forced || request.force;
  std::string reason = request.reason;
  if (was_forced && !request.force && !hold.terms.reason.empty())
    reason = hold.terms.reason + (reason.empty() ? "" : "; ") + reason;

  const std::size_t first =
      end(hold.token, is_forced ? EventKind::revoked : EventKind::released, &request);
  context_.work += work_for(2 * reason.size()) - 1;
  for (Change& change : std::span(outcome_.changes).subspan(first)) {
    change.event.reason = reason;
    if (caller.party.uid != change.event.uid) change.event.by_uid = caller.party.uid;
  }
  HoldInfo info = view().info(hold);
  if (is_forced) info.forced = true;
  return info;
}

/// A delayed release keeps the hold, which then takes more memory for its ending and its reason.
Result Decision::release_later(const Caller& caller, const Release& request, Hold hold) {
  Terms& terms = hold.terms;
  if (context_.low_space && !caller.admin) {
    return Error{.code = Code::limit,
                 .message =
                     "the disk is full, so there is no room to record a delay; release the hold at "
                     "once, or let it expire"};
  }
  if (request.reason.size() > terms.reason.size()) {
    if (auto refusal = check_memory(caller.admin, request.reason.size() - terms.reason.size()))
      return *refusal;
  }
  if (hold.ending != EventKind::revoked)
    hold.ending = request.force ? EventKind::revoked : EventKind::released;
  hold.unconfirmed = 0;
  if (terms.process.pid != 0 || terms.boot == BootBinding::until_release)
    terms.boot = BootBinding::none;
  terms.process = {};
  if (!request.reason.empty()) terms.reason = request.reason;

  const Hold& releasing = replace(std::move(hold));
  const std::size_t first = outcome_.changes.size();
  record(EventKind::releasing, releasing, now());
  if (request.halt == true) halt(releasing, *releasing.ending, now(), request.reason);
  for (Change& change : std::span(outcome_.changes).subspan(first)) {
    if (caller.party.uid != change.event.uid) change.event.by_uid = caller.party.uid;
  }
  return view().info(releasing);
}

/// The holder's work is over, so a force need not wait for it any more.
Result Decision::leave_to_its_delay(Hold hold) {
  if (std::exchange(hold.terms.grace, 0ms) > 0ms) record(EventKind::renewed, replace(hold), now());
  return view().info(hold);
}

/// A halt names the hold that caused it, so the end of that hold has to be on record.
Result Decision::halt_after(const Caller& caller, const Release& request, const Error& gone) {
  if (gone.code != Code::not_held || !gone.token) return gone;
  if (!caller.admin) return denied("halting a lock");
  if (context_.frozen) return *context_.frozen;
  const Hold hold{.terms = {.party = caller.party, .owner = *gone.owner, .reason = request.reason},
                  .token = *gone.token,
                  .acquired = now() - *gone.ago,
                  .deadline = now() - *gone.ago};
  if (!lock_.halt) halt(hold, *gone.cause, hold.deadline, request.reason);
  return view().info(hold);
}

}  // namespace nodelock::core
