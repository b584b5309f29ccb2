// Simulated time for code that blocks. Each actor is a thread, but only one runs at a time, and the
// times at which they want to wake decide which. So a seed replays exactly.
#pragma once

#include <algorithm>
#include <condition_variable>
#include <mutex>
#include <vector>

#include "protocol/base/time.h"

namespace nodelock::sim {

class Turns {
 public:
  /// Actor 0 is the caller, and has the first turn.
  explicit Turns(std::size_t actors) : wake_at_(actors), signals_(actors) {}

  Micros now() const { return now_; }

  void await_turn(std::size_t actor) {
    std::unique_lock lock(mutex_);
    signals_[actor].wait(lock, [&] { return running_ == actor; });
  }
  void sleep(std::size_t actor, Micros span) {
    hand_over(actor, now_ + span);
    await_turn(actor);
  }
  void leave(std::size_t actor) { hand_over(actor, Micros::max()); }

 private:
  void hand_over(std::size_t actor, Micros wake_at) {
    const std::lock_guard lock(mutex_);
    wake_at_[actor] = wake_at;
    running_ = std::min_element(wake_at_.begin(), wake_at_.end()) - wake_at_.begin();
    now_ = wake_at_[running_];
    signals_[running_].notify_one();
  }

  std::mutex mutex_;
  std::vector<Micros> wake_at_;
  std::vector<std::condition_variable> signals_;
  std::size_t running_ = 0;
  Micros now_{};
};

}  // namespace nodelock::sim
