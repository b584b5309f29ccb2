// Owners for libuv's loop and for the one kind of handle that most of the agent needs.
#pragma once

#include <uv.h>

#include <functional>
#include <optional>

#include "protocol/base/time.h"
#include "protocol/os/fd.h"

namespace nodelock::agent {

/// Must outlive everything that is made with it.
class Loop {
 public:
  Loop();
  ~Loop();
  Loop(const Loop&) = delete;
  Loop& operator=(const Loop&) = delete;

  /// Waits for I/O, unless told not to, and runs its callbacks.
  void run_once(bool wait) { uv_run(&loop_, wait ? UV_RUN_ONCE : UV_RUN_NOWAIT); }
  uv_loop_t* get() { return &loop_; }

 private:
  uv_loop_t loop_{};
};

/// Watches a descriptor that it does not own. It may be destroyed from its own callback.
class Poller {
 public:
  /// Gets uv_poll_event bits, or `failed` for an error on the descriptor, which also stops
  /// watching.
  using Callback = std::function<void(int events)>;
  static constexpr int failed = 1 << 16;

  Poller(Loop& loop, int fd, int events, Callback callback);
  ~Poller();
  Poller(const Poller&) = delete;
  Poller& operator=(const Poller&) = delete;

  /// Costs nothing if `events` are the ones watched already.
  void watch(int events);

 private:
  struct Handle;
  Handle* handle_;  // freed by libuv's close callback, after this object is gone
};

/// A timer on CLOCK_BOOTTIME. libuv's own stop during suspend, and go by a cached time.
class Alarm {
 public:
  Alarm(Loop& loop, std::function<void()> callback);

  /// The callback runs once, when `at` has come and not before. This replaces any earlier setting.
  void set(std::optional<BootTime> at);

 private:
  void arm(std::optional<BootTime> at);
  void on_timer();

  Fd timer_;
  std::function<void()> callback_;
  std::optional<BootTime> wanted_;
  std::optional<BootTime> armed_;  ///< never later than `wanted_`
  Poller poller_;
};

}  // namespace nodelock::agent
