#include "cli/reboot/driver/locks.h"

#include "protocol/base/limits.h"
#include "protocol/base/text.h"

namespace nodelock::reboot {
namespace {

constexpr Millis time_to_stop_an_action = 5s;

bool is_gone(const std::optional<Error>& error) { return error && error->code == Code::not_held; }

Selector token_in(const Result& status) {
  return {.token = std::get<LockStatus>(status).holds.at(0).token};
}

}  // namespace

Result Locks::call(const LockName& lock, const Request& request) const {
  return machine_.connect(lock.fleet)->call(request);
}

LockView Locks::look(const LockName& lock) const {
  const auto agent = machine_.connect(lock.fleet);
  const Result status = agent->call(Status{lock.name});
  LockView view{error_of(status)};
  if (!view.error) view.status = std::get<LockStatus>(status);
  if (!view.is_known()) return view;

  const Result terms = agent->call(dry_run_of(machine_.settings(), lock));
  view.refusal = error_of(terms);
  if (!view.refusal) view.max_hold = std::get<HoldInfo>(terms).max_hold;
  return view;
}

Completion Locks::take(const Effect& effect, const Attempt& attempt, const Stop& stop) {
  const LockName& lock = effect.locks.front();
  auto agent = machine_.connect(lock.fleet);
  BootTime sent = machine_.now().boot;
  Acquire request = request_of(machine_.settings(), effect, attempt.holds.owner, attempt.reason);
  if (!lock.fleet && !attempt.work.action.empty()) request.grace = time_to_stop_an_action;
  Result answer = agent->call(request, stop);
  // A grant may have come at any time during a wait, so only a renewal tells its deadline.
  if (const auto* grant = std::get_if<HoldInfo>(&answer);
      grant != nullptr && machine_.now().boot - sent >= grant->ttl / 10) {
    sent = machine_.now().boot;
    answer = agent->call(Renew{lock.name, {.token = grant->token}});
  }
  if (const auto error = error_of(answer)) return {.error = error};

  const auto& hold = std::get<HoldInfo>(answer);
  machine_.tell(format("holding {} with token {}: {}", hold.name, hold.token, attempt.reason));
  forget(lock);
  kept_.push_back({lock, std::move(agent), {hold, sent, machine_.now().boot}});
  return {.holds = {hold}};
}

Completion Locks::renew_all(Millis ttl) {
  Completion done;
  for (Kept& kept : kept_) {
    const Result answer =
        call(kept.lock, Renew{kept.lock.name, {.token = kept.renewal.hold().token}, ttl});
    if (const auto error = error_of(answer)) return {.error = error};
    done.holds.push_back(std::get<HoldInfo>(answer));
    // A plain renewal would cut the hold back to its own TTL.
    if (done.holds.back().ttl < ttl) kept.renewal.renew_for(ttl);
  }
  return done;
}

/// If the node's id has changed in its reboot, the agent takes the slot for another node's. The
/// owner is random, so it is this attempt's all the same.
Result Locks::find_hold(const LockName& lock, const Attempt& attempt) const {
  Result status = call(lock, Status{lock.name, {.owner = attempt.holds.owner}});
  const Error* error = error_in(status);
  if (!lock.fleet || error == nullptr || error->code != Code::conflict || !error->token)
    return status;
  return call(lock, Status{lock.name, {.token = error->token}});
}

Completion Locks::extend(const Effect& effect, const Attempt& attempt) const {
  Completion done;
  for (const LockName& lock : effect.locks) {
    const Result hold = find_hold(lock, attempt);
    auto error = error_of(hold);
    if (!error)
      error = error_of(call(
          lock, Renew{lock.name, token_in(hold),
                      std::max<Millis>(effect.span, lock.fleet ? limits::fleet_min_ttl : 0ms)}));
    if (error && error->max_ttl)
      error = error_of(call(lock, Renew{lock.name, token_in(hold), error->max_ttl}));
    if (error && !is_gone(error)) done.error = error;
  }
  return done;
}

/// It releases by the token, so that a request which is sent again never ends a later hold.
Completion Locks::release(const Effect& effect, const Attempt& attempt) {
  const LockName& lock = effect.locks.front();
  forget(lock);
  const Result found = find_hold(lock, attempt);
  auto error = error_of(found);
  // While a fleet's clocks differ, only a release gets through.
  if (!error || error->clocks_differ == true) {
    const Selector which = error ? Selector{.owner = attempt.holds.owner} : token_in(found);
    error = error_of(call(
        lock,
        Release{
            .name = lock.name, .which = which, .after = effect.span, .reason = effect.subject}));
  }
  if (is_gone(error)) return {.had_expired = error->cause == EventKind::expired};
  return {.error = error};
}

std::optional<Error> Locks::resume(const LockName& lock) const {
  const auto halt = error_of(call(lock, Status{lock.name}));
  if (!halt) return Error{Code::not_held, format("{} is not halted", lock.name)};
  return halt->code == Code::halted ? error_of(call(lock, Resume{lock.name, halt->token})) : halt;
}

void Locks::forget(const LockName& lock) {
  kept_.remove_if([&](const Kept& kept) { return kept.lock == lock; });
}

std::string Locks::lost() const {
  for (const Kept& kept : kept_) {
    if (std::string why = kept.renewal.why_unsafe(machine_.now().boot); !why.empty()) return why;
  }
  return "";
}

std::vector<int> Locks::descriptors() const {
  std::vector<int> all;
  for (const Kept& kept : kept_) {
    if (!kept.renewal.is_over()) all.push_back(kept.line->descriptor());
  }
  return all;
}

BootTime Locks::wake_at() const {
  BootTime first = BootTime::max();
  for (const Kept& kept : kept_) first = std::min(first, kept.renewal.wake_at());
  return first;
}

void Locks::step() {
  for (Kept& kept : kept_) {
    if (!kept.renewal.is_over()) kept.line->step(kept.renewal);
  }
}

}  // namespace nodelock::reboot
