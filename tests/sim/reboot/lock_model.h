// A lock as a coordinator meets it: slots, a queue, deadlines and a halt.
#pragma once

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "cli/reboot/planner/observations.h"

namespace nodelock::sim {

struct ModelHold {
  std::string owner;
  std::size_t node = 0;
  Micros deadline{};
  bool halts = false;
  bool releasing = false;
  Token token = 0;
};

struct ModelLock {
  struct Halt {
    std::string owner;
    Micros at{};
  };

  std::string name;
  std::int64_t slots = 1;
  std::vector<ModelHold> holds;
  std::vector<std::size_t> queue;
  std::optional<Halt> halt;
  Token last_token = 0;

  /// The hold that `owner` can still renew, if any.
  ModelHold* held_by(const std::string& owner);
  /// Removes the holds that are due, and tells `on_lapse` of each one that was not released.
  void expire(Micros now, const std::function<void(const ModelHold&)>& on_lapse);
  /// For a node that is in the queue. Returns the token, or 0 if it must go on waiting.
  Token grant(ModelHold wanted);
  reboot::LockView view(Micros now) const;
};

}  // namespace nodelock::sim
