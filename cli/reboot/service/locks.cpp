#include "cli/reboot/service/locks.h"

#include "protocol/base/text.h"
#include "protocol/os/system.h"

namespace nodelock::reboot {

Client Locks::client(bool fleet) const {
  const Settings& settings = config_.line().settings;
  return {fleet ? settings.fleet_socket : settings.socket, settings.agent_timeout};
}

LockView Locks::look(const LockName& lock) const {
  try {
    return {.status = client(lock.fleet).ask(Status{lock.name})};
  } catch (const Failure& failure) {
    return {.error = failure.error()};
  }
}

Token Locks::take(const Action& action, const Attempt& attempt, const Interruption& interruption) {
  const Settings& settings = config_.line().settings;
  const LockName& lock = action.locks.front();
  const Acquire request{.name = lock.name,
                        .owner = attempt.owner,
                        .ttl = settings.lock_ttl,
                        .reason = attempt.reason,
                        .wait = action.span,
                        .slots = lock.fleet ? std::optional(action.slots) : std::nullopt,
                        .on_expiry = settings.on_expiry};
  Client agent = client(lock.fleet);
  const auto granted = agent.call(request, interruption);
  if (!granted) return 0;
  const Reply reply = agent.with_known_deadline(*granted);
  const auto hold = reply.get<HoldInfo>();

  kept_.remove_if([&](const Kept& kept) { return kept.lock == lock; });
  Kept& kept = kept_.emplace_back(Kept{lock, std::move(agent)});
  kept.renewer.emplace(kept.client, hold, reply.sent);
  return hold.token;
}

void Locks::renew_all() {
  for (const Kept& kept : kept_) {
    client(kept.lock.fleet).ask(Renew{kept.lock.name, {.token = kept.renewer->hold().token}});
  }
}

void Locks::release(const Action& action, const Attempt& attempt) {
  const LockName& lock = action.locks.front();
  kept_.remove_if([&](const Kept& kept) { return kept.lock == lock; });
  const Reply reply = client(lock.fleet)
                          .release({.name = lock.name,
                                    .which = {.owner = attempt.owner},
                                    .after = action.span,
                                    .reason = action.subject});
  if (reply.error && !reply.is(Code::not_held)) throw Failure(*reply.error);
}

std::string Locks::lost() const {
  for (const Kept& kept : kept_) {
    if (const auto& word = kept.renewer->lost()) return word->message;
    if (boot_now() >= kept.renewer->deadline()) {
      return format("{} could not be renewed: {}", kept.lock.name, kept.renewer->trouble());
    }
  }
  return "";
}

std::vector<pollfd> Locks::descriptors() const {
  std::vector<pollfd> all;
  for (const Kept& kept : kept_) all.push_back(kept.renewer->descriptor());
  return all;
}

BootTime Locks::wake_at() const {
  BootTime first = BootTime::max();
  for (const Kept& kept : kept_) first = std::min(first, kept.renewer->wake_at());
  return first;
}

void Locks::step() {
  for (Kept& kept : kept_) kept.renewer->step();
}

}  // namespace nodelock::reboot
