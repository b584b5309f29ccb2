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
          .grace = std::min(request.grace.value_or(0ms), limits::default_max_ttl),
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
  if (hold.ending) return renew_releasing(std::move(hold));
  if (auto refusal = check_ttl(request.ttl.value_or(0ms), "TTL")) return *refusal;
  if (auto refusal = check_min_ttl(request.ttl)) return *refusal;
  if ((request.on_expiry == OnExpiry::halt || request.halt_if_forced == true) && !caller.admin)
    return denied("halting a lock");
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
  hold.terms.on_expiry = request.on_expiry.value_or(hold.terms.on_expiry);
  hold.terms.halts_if_forced = request.halt_if_forced.value_or(hold.terms.halts_if_forced);
  const Hold& renewed = replace(std::move(hold));
  record(EventKind::renewed, renewed, now());
  return view().info(renewed);
}

/// The renewal is refused. But it shows that the holder is alive and is stopping its work, so the
/// holder gets the whole of a grace that is longer than its TTL.
Result Decision::renew_releasing(Hold hold) {
  const Instant deadline = std::min(now() + hold.terms.ttl, hold.latest_end);
  const bool is_worth_a_write =
      deadline > hold.deadline &&
      (deadline == hold.latest_end || deadline - hold.deadline >= hold.terms.ttl / 5);
  if (!is_worth_a_write || context_.frozen) return view().releasing(hold);
  hold.deadline = deadline;
  const Hold& extended = replace(std::move(hold));
  record(EventKind::renewed, extended, now());
  return view().releasing(extended);
}

Result Decision::status(const Caller& caller, const Status& request) {
  if (request.which.any() && lock_.halt) return view().halted();
  if (request.which.any() && !lock_.holds.empty()) return view().status();
  const auto selected = select(caller, request.which);
  if (const auto* error = std::get_if<Error>(&selected)) return *error;
  return view().status_of(*std::get<const Hold*>(selected));
}

std::optional<Result> Decision::wait(Ticket ticket, const Caller& caller, const Wait& request) {
  Observer observer{
      .ticket = ticket, .token = request.token.value_or(0), .give_up = after(request.wait)};
  if (request.or_shortened == true) observer.until = Observer::Until::shortened;
  if (request.until_ended == true) observer.until = Observer::Until::ended;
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
