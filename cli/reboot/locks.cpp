#include "cli/reboot/locks.h"

#include "protocol/base/duration.h"
#include "protocol/base/phrases.h"
#include "protocol/base/text.h"

namespace nodelock::reboot {
namespace {

/// Jobs are held back meanwhile, so it is only long enough to ride out a hand-over.
constexpr Millis slot_wait = 2s;
constexpr Micros longest_back_off = 5s;

/// Between half of `span` and all of it, so that nodes do not move in step.
Micros jittered(Micros span) { return span / 2 + Micros(random_number() % (span / 2).count()); }

HoldInfo renewed(const Reply& reply) {
  if (reply.is(Code::not_held))
    throw Failure(Code::busy,
                  format("the lock was lost: {}", reply.error.value_or(Error{}).message));
  return reply.get<HoldInfo>();
}

void release_owned(Client& client, const std::string& name, const std::string& owner, Millis delay,
                   const std::string& reason) {
  const Reply reply =
      client.release({.name = name, .which = {.owner = owner}, .after = delay, .reason = reason});
  if (reply.error && !reply.is(Code::not_held)) throw Failure(*reply.error);
}

}  // namespace

Locks::Locks(const Settings& settings, Runner& runner)
    : settings_(settings),
      runner_(runner),
      local_(settings.socket, settings.agent_timeout),
      fleet_(settings.fleet_socket, settings.agent_timeout) {}

Reply Locks::look(bool fleet) {
  try {
    return fleet ? fleet_.call(Status{settings_.fleet_lock()})
                 : local_.call(Status{settings_.lock});
  } catch (const Failure& failure) {
    return {.error = failure.error()};
  }
}

void Locks::check_worth_waiting(Millis wait) {
  const Reply reply = look(false);
  if (reply.is(Code::not_held)) return;
  // A waiting reboot holds new jobs back, which is all cost if it is bound to give up.
  for (const HoldInfo& hold : reply.get<LockStatus>().holds) {
    if (hold.remaining <= wait) continue;
    throw Failure(Code::busy, format("{}; that is longer than the {} that it would wait",
                                     describe_holders({&hold, 1}, 1), format_duration(wait)));
  }
}

std::optional<Error> Locks::slot_obstacle(const Reply& status) const {
  if (status.is(Code::not_held)) return std::nullopt;
  if (status.error) return status.error;
  const auto lock = status.get<LockStatus>();
  // With another number of slots, asking is how to get the conflict that explains it.
  const auto slots = lock.holds.at(0).slots;
  if (slots && (slots != settings_.concurrency ||
                std::ssize(lock.holds) + std::ssize(lock.waiters) < *slots))
    return std::nullopt;
  return Error{.code = Code::busy, .message = describe_holders(lock.holds, lock.holds.size())};
}

bool Locks::await_free_slot(BootTime until, const Runner::Stop& stop) {
  for (Micros pause = 250ms;; pause = std::min(2 * pause, longest_back_off)) {
    const auto obstacle = slot_obstacle(look(true));
    if (!obstacle) return true;
    if (obstacle->code != Code::busy || boot_now() >= until) throw Failure(*obstacle);
    if (!runner_.sleep(std::min(until, boot_now() + jittered(pause)), stop)) return false;
  }
}

std::optional<Token> Locks::acquire(Client& client, const Acquire& request,
                                    const Runner::Stop& stop) {
  const auto granted = client.call(request, runner_.interruption(stop));
  if (!granted) return std::nullopt;
  const Token token = granted->get<HoldInfo>().token;
  // After a wait, only a renewal tells how much time is left.
  const Reply reply = client.call(Renew{request.name, {.token = token}});
  runner_.keepers.emplace_back(client, renewed(reply), reply.sent);
  return token;
}

std::optional<Token> Locks::take(const Attempt& attempt, Millis wait, const Runner::Stop& stop) {
  const BootTime until = boot_now() + wait;
  const auto left = [&] { return std::max(to_millis(until - boot_now()), 0ms); };
  Acquire own{.name = attempt.lock,
              .owner = attempt.owner,
              .ttl = settings_.lock_ttl,
              .reason = attempt.reason,
              .wait = wait,
              .on_expiry = settings_.on_expiry};
  if (attempt.fleet_lock.empty()) return acquire(local_, own, stop);

  // It never sits on a slot while it waits for jobs, nor blocks jobs while it waits for the fleet.
  Acquire slot = own;
  slot.name = attempt.fleet_lock;
  slot.slots = settings_.concurrency;
  for (Micros pause = 1s;; pause = std::min(2 * pause, longest_back_off)) {
    if (!await_free_slot(until, stop)) return std::nullopt;
    own.wait = left();
    check_worth_waiting(own.wait);
    const auto token = acquire(local_, own, stop);
    if (!token) return std::nullopt;
    try {
      slot.wait = std::min(slot_wait, left());
      return acquire(fleet_, slot, stop) ? token : std::nullopt;
    } catch (const Failure& failure) {
      if (failure.code() != Code::busy || left() == 0ms) throw;
    }
    release(attempt, 0ms, "no slot was free in the fleet");
    if (!runner_.sleep(std::min(until, boot_now() + jittered(pause)), stop)) return std::nullopt;
  }
}

std::optional<std::string> Locks::lost() const {
  for (const cli::Keeper& keeper : runner_.keepers) {
    if (const auto& word = keeper.lost()) return word->message;
    if (boot_now() >= keeper.deadline())
      return format("{} could not be renewed: {}", keeper.hold().name, keeper.trouble());
  }
  return std::nullopt;
}

void Locks::renew_for_reboot() {
  Client* client = &local_;
  for (const cli::Keeper& keeper : std::exchange(runner_.keepers, {})) {
    renewed(std::exchange(client, &fleet_)
                ->call(Renew{keeper.hold().name, {.token = keeper.hold().token}}));
  }
}

void Locks::release(const Attempt& attempt, Millis delay, const std::string& reason) {
  runner_.keepers.clear();
  // One agent's failure must not keep the other's hold.
  std::optional<Error> failed;
  for (const auto& [client, name] :
       {std::pair(&local_, attempt.lock), std::pair(&fleet_, attempt.fleet_lock)}) {
    try {
      if (!name.empty()) release_owned(*client, name, attempt.owner, delay, reason);
    } catch (const Failure& failure) {
      failed = failure.error();
    }
  }
  if (failed) throw Failure(*failed);
}

std::optional<bool> Locks::still_held(const Attempt& attempt) {
  try {
    const Reply reply = local_.call(Status{attempt.lock, {.token = attempt.token}});
    if (!reply.error || reply.is(Code::not_held)) return !reply.error;
    return std::nullopt;
  } catch (const Failure&) {
    return std::nullopt;
  }
}

}  // namespace nodelock::reboot
