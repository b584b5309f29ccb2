#include "tests/sim/reboot/lock_model.h"

namespace nodelock::sim {

ModelHold* ModelLock::held_by(const std::string& owner) {
  for (ModelHold& hold : holds) {
    if (hold.owner == owner && !hold.releasing) return &hold;
  }
  return nullptr;
}

void ModelLock::expire(Micros now, const std::function<void(const ModelHold&)>& on_lapse) {
  std::erase_if(holds, [&](const ModelHold& hold) {
    if (hold.deadline > now) return false;
    if (hold.releasing) return true;
    if (hold.halts && !halt) halt = {hold.owner, hold.deadline};
    on_lapse(hold);
    return true;
  });
}

Token ModelLock::grant(ModelHold wanted) {
  if (ModelHold* own = held_by(wanted.owner)) {
    own->deadline = wanted.deadline;
    return own->token;
  }
  if (std::ssize(holds) >= slots || queue.front() != wanted.node) return 0;
  wanted.token = ++last_token;
  holds.push_back(std::move(wanted));
  return last_token;
}

reboot::LockView ModelLock::view(Micros now) const {
  if (halt) {
    return {Error{.code = Code::halted,
                  .message = name + " is halted",
                  .owner = halt->owner,
                  .ago = to_millis(now - halt->at)}};
  }
  if (holds.empty()) return {Error{.code = Code::not_held, .message = name + " is free"}};
  LockStatus status{.name = name, .waiters = std::vector<WaiterInfo>(queue.size())};
  for (const ModelHold& hold : holds) {
    status.holds.push_back({.name = name,
                            .token = hold.token,
                            .owner = hold.owner,
                            .remaining = to_millis(hold.deadline - now),
                            .releasing = hold.releasing,
                            .slots = slots});
  }
  return {.status = status};
}

}  // namespace nodelock::sim
