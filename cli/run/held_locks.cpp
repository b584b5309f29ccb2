#include "cli/run/held_locks.h"

#include <algorithm>

#include "protocol/base/text.h"

namespace nodelock::cli {

HeldLock::HeldLock(Client& asker, const HoldInfo& hold, BootTime sent, bool owns)
    : client(asker.socket(), asker.timeout()),
      renewer(client, hold, sent, owns ? Renewal::Role::renew : Renewal::Role::follow),
      is_own(owns) {
  client.connection().swap(asker.connection());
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

void HeldLocks::ask_again(BootTime now) {
  for (HeldLock& lock : locks_) lock.renewer.ask_again(now);
}

BootTime HeldLocks::known_as_of() const {
  BootTime oldest = BootTime::max();
  for (const HeldLock& lock : locks_) oldest = std::min(oldest, lock.renewer.known_as_of());
  return oldest;
}

void HeldLocks::hang_up() {
  for (HeldLock& lock : locks_) {
    lock.client.connection().reset();
    lock.renewer.on_disconnect({.message = "the connection was handed over"}, boot_now());
  }
}

std::optional<Error> HeldLocks::release(HeldLock& lock, Release request) {
  for (const LockedFile& file : files_) file.unlock();
  if (!lock.is_own) return std::nullopt;
  const HoldInfo& hold = lock.hold();
  request.name = hold.name;
  request.which = {.token = hold.token};
  const Millis left = to_millis(lock.renewer.deadline() - boot_now());
  lock.client.set_timeout(std::min(lock.client.timeout(), std::max(left, 50ms)));
  try {
    if (lock.client.release(request).get<HoldInfo>().forced != true) return std::nullopt;
    return Error{.code = Code::not_held,
                 .message = format("hold {} on {} was released by force", hold.token, hold.name),
                 .cause = EventKind::revoked};
  } catch (const Failure& failure) {
    return failure.error();
  }
}

void HeldLocks::give_back() {
  for (HeldLock& lock : locks_) release(lock, {.reason = "given back unused"});
}

}  // namespace nodelock::cli
