#include "cli/verbs/run_locks.h"

#include <map>

#include "cli/verbs/ancestry.h"
#include "protocol/base/limits.h"
#include "protocol/base/text.h"

namespace nodelock::cli {
namespace {

constexpr Millis default_ttl = 30s;

/// Asks for the hold. If the agent refuses a term that the user has not chosen, asks without it.
Reply ask(RunLine& line, Signals& signals) {
  Acquire& request = line.claim.request;
  const bool ttl_given = request.ttl.has_value();
  request.ttl = request.ttl.value_or(default_ttl);
  Reply reply = line.claim.obtain(signals);
  if (request.within && reply.is(Code::denied)) {
    request.within.reset();
    request.wait = 0ms;
    reply = line.claim.obtain(signals);
  }
  if (!ttl_given && reply.error && reply.error->max_ttl) {
    request.ttl = reply.error->max_ttl;
    reply = line.claim.obtain(signals);
  }
  return reply;
}

/// A run inside a shared run gets a hold of its own. If that would mean queueing behind someone who
/// waits for the outer run, it shares the outer run's hold instead.
void obtain(RunLine& line, Client& client, Signals& signals) {
  Acquire& request = line.claim.request;
  HeldLocks& held = line.claim.held;
  const auto outer = ancestors_hold(client, request.name);
  if (outer && (outer->hold.mode != Mode::shared || request.mode != Mode::shared))
    throw nesting_conflict(outer->hold);
  if (outer) request.within = outer->hold.token;

  Reply reply = ask(line, signals);
  const bool needs_own = line.terms.cooldown || line.terms.halts_on_failure;
  if (outer && !request.within && !needs_own && reply.is(Code::busy)) {
    HeldLock& joined = held.add(client, outer->hold, outer->sent, false);
    if (request.max_hold) joined.renewer.limit_to(outer->sent + *request.max_hold);
    return;
  }
  const auto hold = reply.get<HoldInfo>();
  reply = client.with_known_deadline(reply);
  if (!reply.error) {
    held.add(client, reply.get<HoldInfo>(), reply.sent, true);
    return;
  }
  if (!reply.is(Code::not_held))
    throw Failure(with_unknown_outcome(*reply.error, hold.name, {.owner = hold.owner}));
  throw Failure(Code::lost,
                format("lost the lock before the command started: {}", reply.error->message));
}

/// Every run locks its files after its holds, and in one order, however it spells their names.
void lock_files(RunLine& line, Signals& signals, BootTime give_up) {
  std::map<std::pair<dev_t, ino_t>, LockedFile> files;
  for (const HeldLock& lock : line.claim.held) {
    const bool is_in_a_fleet = lock.hold().node.has_value();
    if (auto file = is_in_a_fleet ? std::nullopt : LockedFile::named(lock.hold().name))
      files.try_emplace(file->identity(), std::move(*file));
  }
  const bool shared = line.claim.request.wanted_mode() != Mode::exclusive;
  for (auto& [identity, file] : files) {
    while (!file.try_lock(shared)) {
      if (boot_now() >= give_up) throw Failure(file.busy());
      file.queue(shared, [&](int ended) {
        line.claim.keep_held(signals, give_up, ended, [] { return false; });
      });
    }
    line.claim.held.add(std::move(file));
  }
}

/// Makes sure that no hold was lost while the run waited for another lock. Only now do the holds
/// get the terms that halt their locks, since nothing could fail before.
void confirm(Claim& claim, const Acquire& asked, Millis timeout, Signals& signals) {
  for (HeldLock& lock : claim.held)
    lock.renewer.change_terms(asked.on_expiry, asked.halt_if_forced);
  const BootTime now = boot_now();
  const auto is_confirmed = [&] { return claim.held.known_as_of() >= now; };
  claim.held.ask_again(now);
  claim.keep_held(signals, now + timeout, -1, is_confirmed);
  if (!is_confirmed())
    throw Failure(Code::unavailable, "the agent did not confirm the holds; nothing was started");
}

}  // namespace

void obtain_all(RunLine& line, Client& client, Signals& signals) {
  const Acquire asked = line.claim.request;
  const BootTime give_up =
      boot_now() + (asked.wait == wait_forever ? limits::duration : asked.wait);
  const bool takes_several = line.names.size() > 1 || line.name.starts_with('/');
  try {
    for (const std::string& name : line.names) {
      Acquire& request = line.claim.request = asked;
      request.name = name;
      if (asked.wait != wait_forever)
        request.wait = std::max(std::chrono::ceil<Millis>(give_up - boot_now()), 0ms);
      if (takes_several) {
        request.on_expiry = OnExpiry::free;
        request.halt_if_forced.reset();
      }
      obtain(line, client, signals);
    }
    lock_files(line, signals, give_up);
    if (takes_several) confirm(line.claim, asked, client.timeout(), signals);
  } catch (const Failure&) {
    line.claim.held.give_back();
    throw;
  }
}

}  // namespace nodelock::cli
