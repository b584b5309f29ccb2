// One function a method: a straight line of checks, then the change.
#include "agent/core/decision.h"
#include "protocol/base/duration.h"
#include "protocol/base/text.h"

namespace nodelock::core {
namespace {

Error denied(std::string_view what) {
  return {.code = Code::denied,
          .message = format("{} takes an admin: root, or the agent's user", what)};
}

std::string whose(const Party& party) {
  return format("uid {}{}", party.uid,
                party.node ? format(" on {}", printable(party.node->name)) : "");
}

}  // namespace

std::optional<Error> Decision::check_ttl(Millis ttl, std::string_view what) const {
  const Millis most = context_.rules.max_ttl_of(name_);
  if (ttl <= most) return std::nullopt;
  return Error{.code = Code::limit,
               .message = format("a {} of {} is above the max-ttl for {}, which is {}", what,
                                 format_duration(ttl), name_, format_duration(most)),
               .max_ttl = most};
}

std::optional<Error> Decision::check_min_ttl(std::optional<Millis> ttl) const {
  if (!ttl || *ttl >= context_.rules.min_ttl) return std::nullopt;
  return Error{.code = Code::limit,
               .message = format("a TTL of {} is too short: the least here is {}",
                                 format_duration(*ttl), format_duration(context_.rules.min_ttl))};
}

std::optional<Error> Decision::check_queue_room(const Caller& caller) const {
  const std::size_t here = lock_.waiters.size() + lock_.observers.size();
  if (here < limits::share(limits::waiters_per_lock, caller.admin) &&
      context_.usage.waiters < limits::share(limits::waiters, caller.admin)) {
    return std::nullopt;
  }
  return Error{.code = Code::limit,
               .message = format("too many waiters: the limit is {} on a lock and {} in all",
                                 limits::waiters_per_lock, limits::waiters)};
}

std::variant<Hold*, Error> Decision::select(const Caller& caller, const Selector& which) {
  const Hold* foreign = nullptr;
  for (Hold& hold : lock_.holds) {
    if (which.token == hold.token) return &hold;
    if (which.owner != hold.terms.owner) continue;
    if (hold.terms.party == caller.party) return &hold;
    foreign = &hold;
  }
  if (foreign != nullptr) {
    return Error{
        .code = Code::conflict,
        .message = format(
            "the hold of {} on {} belongs to {}, not to you; name it by its token, {}",
            printable(foreign->terms.owner), name_, whose(foreign->terms.party), foreign->token),
        .name = name_,
        .token = foreign->token};
  }
  const auto ending = context_.recall(name_, which, caller.party);
  return view().not_held(which, ending ? &*ending : nullptr);
}

std::variant<Hold*, Error> Decision::select_to_change(const Caller& caller, const Selector& which) {
  auto selected = select(caller, which);
  if (Hold* const* found = std::get_if<Hold*>(&selected)) {
    const Hold& hold = **found;
    if (!caller.admin && hold.terms.party != caller.party) {
      return denied(format("hold {} on {} belongs to {}; changing it", hold.token, name_,
                           whose(hold.terms.party)));
    }
  }
  return selected;
}

std::optional<Result> Decision::acquire(Ticket ticket, const Caller& caller, const Acquire& request,
                                        Process process) {
  const Rules& rules = context_.rules;
  const Millis ttl = request.ttl.value_or(std::min(rules.default_ttl, rules.max_ttl_of(name_)));
  const Millis max_hold = rules.max_hold_of(name_, request.max_hold.value_or(0ms));
  if (auto refusal = check_ttl(ttl, "TTL")) return *refusal;
  if (auto refusal = check_min_ttl(request.ttl)) return *refusal;
  if (!caller.admin && request.on_expiry == OnExpiry::halt)
    return denied("halting a lock on expiry");
  if (!caller.admin && request.wanted_mode() != Mode::shared &&
      rules.policy(name_).admin_excludes) {
    return denied(format("by policy, any hold on {} but a shared one", name_));
  }

  Waiter waiter{.terms = {.party = caller.party,
                          .owner = request.owner,
                          .reason = request.reason,
                          .ttl = max_hold > 0ms ? std::min(ttl, max_hold) : ttl,
                          .max_hold = max_hold,
                          .process = process,
                          .slots = static_cast<std::int32_t>(request.slots.value_or(0)),
                          .mode = request.wanted_mode(),
                          .on_expiry = request.on_expiry,
                          .this_boot = request.this_boot || request.pid},
                .ticket = ticket,
                .admin = caller.admin,
                .since = now(),
                .give_up = after(request.wait),
                .agent = context_.agent};
  if (auto result = try_grant(waiter, lock_.waiters.empty())) return result;
  if (request.wait == 0ms) return view().busy(lock_.waiters.size());
  if (auto refusal = check_queue_room(caller)) return *refusal;
  ++context_.usage.waiters;
  lock_.waiters.push_back(std::move(waiter));
  return std::nullopt;
}

Result Decision::renew(const Caller& caller, const Renew& request) {
  const auto selected = select_to_change(caller, request.which);
  if (const auto* error = std::get_if<Error>(&selected)) return *error;
  Hold& hold = *std::get<Hold*>(selected);
  if (hold.ending) return view().releasing(hold);
  const Millis ttl = request.ttl.value_or(hold.terms.ttl);
  if (auto refusal = check_ttl(ttl, "TTL")) return *refusal;
  if (auto refusal = check_min_ttl(request.ttl)) return *refusal;
  if (context_.frozen) return *context_.frozen;

  hold.deadline = within_max_hold(hold, now() + ttl);
  hold.unconfirmed = 0;
  record(EventKind::renewed, hold, now());
  return view().info(hold);
}

Result Decision::release(const Caller& caller, const Release& request) {
  const auto selected = select_to_change(caller, request.which);
  if (const auto* error = std::get_if<Error>(&selected)) return *error;
  Hold& hold = *std::get<Hold*>(selected);
  const bool may_extend = !request.force && !hold.ending;
  if (auto refusal = check_ttl(request.after, "delay"); refusal && may_extend) return *refusal;
  if (context_.frozen) return *context_.frozen;

  const EventKind kind = request.force ? EventKind::revoked : EventKind::released;
  const Instant ends = now() + request.after;
  hold.deadline = may_extend ? within_max_hold(hold, ends) : std::min(hold.deadline, ends);
  if (request.after == 0ms) {
    HoldInfo info = view().info(hold);
    info.releasing = false;
    end(hold.token, kind, request.reason, &caller);
    return info;
  }
  if (hold.ending != EventKind::revoked) hold.ending = kind;
  hold.unconfirmed = 0;
  if (hold.terms.process.pid != 0) hold.terms.this_boot = false;
  hold.terms.process = {};
  if (!request.reason.empty()) hold.terms.reason = request.reason;
  Event& event = record(EventKind::releasing, hold, now()).event;
  if (caller.party.uid != event.uid) event.by_uid = caller.party.uid;
  return view().info(hold);
}

Result Decision::status(const Caller& caller, const Status& request) {
  if (request.which.any() && lock_.halt) return view().halted();
  if (request.which.any() && !lock_.holds.empty()) return view().status();
  const auto selected = select(caller, request.which);
  if (const auto* error = std::get_if<Error>(&selected)) return *error;
  return LockStatus{name_, {view().info(*std::get<Hold*>(selected))}, view().waiters()};
}

std::optional<Result> Decision::wait(Ticket ticket, const Caller& caller, const Wait& request) {
  const Observer observer{ticket, request.token, after(request.wait)};
  if (auto result = observe(observer)) return result;
  if (auto refusal = check_queue_room(caller)) return *refusal;
  ++context_.usage.waiters;
  lock_.observers.push_back(observer);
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
  lock_.halt.reset();
  return Named{name_};
}

}  // namespace nodelock::core
