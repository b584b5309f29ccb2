#include "cli/run/held_locks.h"

#include <algorithm>

namespace nodelock::cli {

HeldLock::HeldLock(Client& asker, const HoldInfo& hold, BootTime sent, bool owns)
    : client(asker.socket(), asker.timeout()),
      renewer(client, hold, sent, owns ? Renewal::Role::renew : Renewal::Role::follow),
      is_own(owns) {
  client.connection().swap(asker.connection());
}

std::optional<Error> HeldLock::release(Release request) {
  if (!is_own) return std::nullopt;
  request.name = hold().name;
  request.which = {.token = hold().token};
  client.set_timeout(
      std::min(client.timeout(), std::max(to_millis(renewer.deadline() - boot_now()), 50ms)));
  try {
    return client.release(request).error;
  } catch (const Failure& failure) {
    return failure.error();
  }
}

const HeldLock& HeldLocks::weakest() const {
  return *std::ranges::min_element(locks_, {}, [](const HeldLock& lock) {
    return std::pair(lock.state() == HoldState::held, lock.renewer.deadline());
  });
}

StopSchedule::HoldSeen HeldLocks::seen() const {
  StopSchedule::HoldSeen seen{weakest().state(), BootTime::max()};
  for (const HeldLock& lock : locks_)
    seen.deadline = std::min(seen.deadline, lock.renewer.deadline());
  return seen;
}

Millis HeldLocks::shortest_ttl() const {
  Millis shortest = Millis::max();
  for (const HeldLock& lock : locks_) shortest = std::min(shortest, lock.hold().ttl);
  return shortest;
}

void HeldLocks::add_descriptors(std::vector<pollfd>& fds) const {
  for (const HeldLock& lock : locks_) fds.push_back(lock.renewer.descriptor());
}

BootTime HeldLocks::wake_at() const {
  BootTime first = BootTime::max();
  for (const HeldLock& lock : locks_) first = std::min(first, lock.renewer.wake_at());
  return first;
}

void HeldLocks::step() {
  for (HeldLock& lock : locks_) lock.renewer.step();
}

void HeldLocks::give_back() {
  for (HeldLock& lock : locks_) lock.release({.reason = "given back unused"});
}

}  // namespace nodelock::cli
