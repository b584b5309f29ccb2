// One function a method: a straight line of checks, then the change.
#include "agent/core/decision.h"
#include "protocol/base/text.h"

namespace nodelock::core {
namespace {

std::string whose(const Party& party) {
  return format("uid {}{}", party.uid,
                party.node ? format(" on {}", printable(party.node->name)) : "");
}

}  // namespace

Decision::Selected Decision::select(const Caller& caller, const Selector& which) {
  const Hold* hold = which.token ? lock_.holds.find(*which.token) : nullptr;
  if (which.owner) hold = lock_.holds.find_by<ByOwner>(ByOwner::of(*which.owner, caller.party));
  if (hold != nullptr && !has_expired(*hold)) return hold;
  if (hold != nullptr) expire(*hold);

  const Hold* foreign = which.owner && hold == nullptr
                            ? lock_.holds.first_from<ByOwner>(ByOwner::of(*which.owner, {}))
                            : nullptr;
  if (foreign != nullptr && foreign->terms.owner == which.owner) {
    return Error{
        .code = Code::conflict,
        .message = format(
            "the hold of {} on {} belongs to {}, not to you; name it by its token, {}",
            printable(foreign->terms.owner), name_, whose(foreign->terms.party), foreign->token),
        .name = name_,
        .token = foreign->token};
  }
  context_.work += 2;
  const auto ending = context_.recall(name_, which, caller.party);
  return view().not_held(which, ending ? &*ending : nullptr);
}

Decision::Selected Decision::select_to_change(const Caller& caller, const Selector& which) {
  auto selected = select(caller, which);
  if (const Hold* const* found = std::get_if<const Hold*>(&selected)) {
    const Hold& hold = **found;
    if (!caller.admin && hold.terms.party != caller.party) {
      return denied(format("hold {} on {} belongs to {}; changing it", hold.token, name_,
                           whose(hold.terms.party)));
    }
  }
  return selected;
}

Terms Decision::terms_of(const Caller& caller, const Acquire& request, Process process) const {
  const Rules& rules = context_.rules;
  const Millis ttl = request.ttl.value_or(std::min(rules.default_ttl, rules.max_ttl_of(name_)));
  const Millis max_hold = rules.max_hold_of(name_, request.max_hold.value_or(0ms));
  BootBinding boot = BootBinding::none;
  if (request.this_boot_until_release == true && !context_.fleet) boot = BootBinding::until_release;
  if (request.this_boot || request.pid) boot = BootBinding::always;
  return {.party = caller.party,
          .owner = request.owner,
          .reason = request.reason,
          .ttl = max_hold > 0ms ? std::min(ttl, max_hold) : ttl,
          .max_hold = max_hold,
          .process = process,
          .slots = static_cast<std::int32_t>(request.slots.value_or(0)),
          .mode = request.wanted_mode(),
          .on_expiry = request.on_expiry,
          .boot = boot,
          .halts_if_forced = request.halt_if_forced == true,
          .by_agents_user = context_.fleet && caller.admin && caller.party.uid != 0};
}

std::optional<Result> Decision::acquire(Ticket ticket, const Caller& caller, const Acquire& request,
                                        Process process) {
  Waiter waiter{.terms = terms_of(caller, request, process),
                .ticket = ticket,
                .admin = caller.admin,
                .since = now(),
                .give_up = after(request.wait)};
  if (auto refusal = check_terms(caller, request, waiter.terms)) return *refusal;
  if (request.dry_run == true) {
    const Hold hold{.terms = waiter.terms, .acquired = now(), .deadline = now() + waiter.terms.ttl};
    if (auto refusal = check_hold_room(waiter, hold)) return *refusal;
    return view().info(hold);
  }
  if (auto result = request.within ? grant_within(*request.within, waiter) : std::nullopt)
    return result;

  const Waiters& waiters = lock_.waiters();
  const std::size_t ahead = waiters.size() + context_.waiting_elsewhere;
  if (auto result = try_grant(waiter, ahead == 0)) return result;
  if (request.wait == 0ms) return view().busy(ahead);
  if (auto refusal = check_queue_room(caller, bytes_of(name_, waiter))) return *refusal;
  waiter.place = waiters.empty() ? 1 : waiters.back().place + 1;
  add(std::move(waiter));
  return std::nullopt;
}

Result Decision::renew(const Caller& caller, const Renew& request) {
  const auto selected = select_to_change(caller, request.which);
  if (const auto* error = std::get_if<Error>(&selected)) return *error;
  Hold hold = *std::get<const Hold*>(selected);
  if (hold.ending) return view().releasing(hold);
  if (auto refusal = check_ttl(request.ttl.value_or(0ms), "TTL")) return *refusal;
  if (auto refusal = check_min_ttl(request.ttl)) return *refusal;
  if (context_.frozen) return *context_.frozen;

  // In a fleet the deadline may have been set by a node whose estimate of the time runs ahead of
  // this one's. That difference must not move the deadline back.
  const Millis ttl = request.ttl.value_or(hold.terms.ttl);
  Instant asked = within_max_hold(hold, now() + ttl);
  if (ttl >= hold.terms.ttl && hold.deadline - asked <= context_.uncertainty)
    asked = std::max(asked, hold.deadline);

  // The hold may also have been granted under wider limits. This agent's limits then keep it from
  // being extended, but never cut it.
  const Rules& rules = context_.rules;
  Instant allowed = now() + rules.max_ttl_of(name_);
  if (const auto most = rules.policy(name_).max_hold)
    allowed = std::min(allowed, hold.acquired + *most);
  const Instant deadline = std::min(asked, std::max(allowed, hold.deadline));

  hold.shortened = request.ttl && deadline < hold.deadline;
  hold.deadline = deadline;
  hold.unconfirmed = 0;
  const Hold& renewed = replace(std::move(hold));
  record(EventKind::renewed, renewed, now());
  return view().info(renewed);
}

Result Decision::release(const Caller& caller, const Release& request) {
  const auto selected = select_to_change(caller, request.which);
  if (const auto* error = std::get_if<Error>(&selected)) return *error;
  Hold hold = *std::get<const Hold*>(selected);
  const bool may_extend = !request.force && !hold.ending;
  if (auto refusal = check_ttl(request.after, "delay"); refusal && may_extend) return *refusal;
  if (request.halt == true && !caller.admin) return denied("halting a lock");
  if (context_.frozen) return *context_.frozen;

  if (request.keep_delay == true && hold.ending == EventKind::released) return view().info(hold);
  if (request.cooldown && may_extend) {
    // The holder's own max-hold was for its work. Only the policy limits a cooldown.
    hold.terms.max_hold = context_.rules.max_hold_of(name_, 0ms);
    const Millis cooldown = std::min(*request.cooldown, context_.rules.max_ttl_of(name_));
    hold.deadline = std::max(within_max_hold(hold, hold.acquired + cooldown), now());
  } else {
    const Instant ends = now() + request.after;
    hold.deadline = may_extend ? within_max_hold(hold, ends) : std::min(hold.deadline, ends);
  }
  if (request.after > 0ms || hold.deadline > now())
    return release_later(caller, request, std::move(hold));

  hold.ending.reset();
  const std::size_t first =
      end(hold.token, request.force ? EventKind::revoked : EventKind::released, &request);
  context_.work += work_for(2 * request.reason.size()) - 1;
  for (Change& change : std::span(outcome_.changes).subspan(first)) {
    change.event.reason = request.reason;
    if (caller.party.uid != change.event.uid) change.event.by_uid = caller.party.uid;
  }
  return view().info(hold);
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
  Event& event = record(EventKind::releasing, releasing, now()).event;
  if (caller.party.uid != event.uid) event.by_uid = caller.party.uid;
  return view().info(releasing);
}

Result Decision::status(const Caller& caller, const Status& request) {
  if (request.which.any() && lock_.halt) return view().halted();
  if (request.which.any() && !lock_.holds.empty()) return view().status();
  const auto selected = select(caller, request.which);
  if (const auto* error = std::get_if<Error>(&selected)) return *error;
  return view().status_of(*std::get<const Hold*>(selected));
}

std::optional<Result> Decision::wait(Ticket ticket, const Caller& caller, const Wait& request) {
  const Observer observer{ticket, request.token.value_or(0), request.or_shortened == true,
                          after(request.wait)};
  if (auto result = observe(observer)) return result;
  if (auto refusal = check_queue_room(caller, bytes_of(name_, observer))) return *refusal;
  add(observer);
  return std::nullopt;
}

Result Decision::resume(const Caller& caller, const Resume& request) {
  if (!caller.admin) return denied("resuming a lock");
  if (!lock_.halt) {
    return Error{.code = Code::not_held,
                 .message = format("{} is not halted", name_),
                 .name = name_,
                 .cause = EventKind::unknown};
  }
  const Halt& halt = *lock_.halt;
  if (request.token != halt.token) {
    return Error{.code = Code::conflict,
                 .message = format("{} was halted by hold {}, not {}: look at it again first",
                                   name_, halt.token, request.token.value_or(0)),
                 .name = name_,
                 .token = halt.token};
  }
  if (context_.frozen) return *context_.frozen;

  record(EventKind::resumed,
         {.terms = {.party = caller.party, .owner = halt.owner}, .token = halt.token}, now());
  set_halt(nullptr);
  return Named{name_};
}

}  // namespace nodelock::core
