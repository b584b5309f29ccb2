// What a caller may not have: by policy, by privilege, or for lack of room.
#include "agent/core/decision.h"
#include "protocol/base/duration.h"
#include "protocol/base/text.h"

namespace nodelock::core {
namespace {

const char* for_whom(bool admin) { return admin ? "" : " for callers who are not admins"; }

}  // namespace

Error Decision::denied(std::string_view what) {
  return {.code = Code::denied,
          .message = format("{} takes an admin: root, or the agent's user", what)};
}

std::optional<Error> Decision::check_terms(const Caller& caller, const Acquire& request,
                                           const Terms& terms) const {
  if (auto refusal = check_ttl(request.ttl.value_or(terms.ttl), "TTL")) return refusal;
  if (auto refusal = check_min_ttl(request.ttl)) return refusal;
  const Millis longest = context_.rules.max_hold_of(name_, context_.rules.max_ttl_of(name_));
  if (request.cooldown > longest) {
    return Error{
        .code = Code::limit,
        .message = format("a cooldown of {} is above the max-ttl or max-hold for {}, which is {}",
                          format_duration(*request.cooldown), name_, format_duration(longest))};
  }
  if (caller.admin) return std::nullopt;
  if (terms.on_expiry == OnExpiry::halt || terms.halts_if_forced) return denied("halting a lock");
  if (terms.mode != Mode::shared && context_.rules.policy(name_).admin_excludes) {
    return denied(format("by policy, any hold on {} but a shared one", name_));
  }
  return std::nullopt;
}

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

std::optional<Error> Decision::check_queue_room(const Caller& caller, std::size_t bytes) const {
  const std::size_t here = lock_.waiters().size() + lock_.observers().size();
  const std::size_t in_all = context_.usage.waiters + context_.usage.observers;
  if (here < limits::share(limits::waiters_per_lock, caller.admin) &&
      in_all < limits::share(limits::waiters, caller.admin)) {
    return check_memory(caller.admin, bytes);
  }
  return Error{.code = Code::limit,
               .message = format("too many waiters: the limit is {} on a lock and {} in all",
                                 limits::waiters_per_lock, limits::waiters)};
}

std::optional<Error> Decision::check_memory(bool admin, std::size_t bytes) const {
  if (context_.usage.bytes + bytes <= limits::share(context_.rules.max_bytes, admin))
    return std::nullopt;
  return Error{
      .code = Code::limit,
      .message = format("holds and waiters have filled the agent's memory{} (see max-memory)",
                        for_whom(admin))};
}

std::optional<Error> Decision::check_hold_room(const Waiter& waiter, const Hold& hold) const {
  if (context_.frozen) return context_.frozen;
  if (context_.low_space && !waiter.admin) {
    return Error{
        .code = Code::storage,
        .message = "the disk is full, and the rest of the agent's reserve is kept for admins"};
  }
  if (lock_.holds.size() >= limits::share(limits::holds_per_lock, waiter.admin)) {
    return Error{.code = Code::limit,
                 .message = format("{} has {} holds, which is the limit for one lock{}", name_,
                                   lock_.holds.size(), for_whom(waiter.admin))};
  }
  if (context_.usage.holds >= limits::share(context_.rules.max_holds, waiter.admin)) {
    return Error{
        .code = Code::limit,
        .message = format("the agent has {} holds, the limit{} (max-holds is {})",
                          context_.usage.holds, for_whom(waiter.admin), context_.rules.max_holds)};
  }
  const bool has_queued = waiter.place != 0;
  return has_queued ? std::nullopt : check_memory(waiter.admin, bytes_of(name_, hold));
}

}  // namespace nodelock::core
