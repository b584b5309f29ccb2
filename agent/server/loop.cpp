#include "agent/server/loop.h"

#include <sys/timerfd.h>

#include "protocol/base/check.h"
#include "protocol/os/system.h"

namespace nodelock::agent {

Loop::Loop() { invariant(uv_loop_init(&loop_) == 0, "libuv starts"); }

Loop::~Loop() {
  uv_run(&loop_, UV_RUN_NOWAIT);  // for the close callbacks
  uv_loop_close(&loop_);
}

struct Poller::Handle {
  uv_poll_t poll{};
  int events = 0;
  Callback callback;
};

Poller::Poller(Loop& loop, int fd, int events, Callback callback)
    : handle_(new Handle{.callback = std::move(callback)}) {
  invariant(uv_poll_init(loop.get(), &handle_->poll, fd) == 0, "a descriptor can be polled");
  handle_->poll.data = handle_;
  watch(events);
}

Poller::~Poller() {
  uv_close(reinterpret_cast<uv_handle_t*>(&handle_->poll),
           [](uv_handle_t* closed) { delete static_cast<Handle*>(closed->data); });
}

void Poller::watch(int events) {
  if (std::exchange(handle_->events, events) == events) return;
  uv_poll_start(&handle_->poll, events, [](uv_poll_t* poll, int status, int ready) {
    auto* handle = static_cast<Handle*>(poll->data);
    if (status < 0) handle->events = 0;
    handle->callback(status < 0 ? failed : ready);
  });
}

Alarm::Alarm(Loop& loop, std::function<void()> callback)
    : timer_(timerfd_create(CLOCK_BOOTTIME, TFD_NONBLOCK | TFD_CLOEXEC)),
      callback_(std::move(callback)),
      poller_(loop, timer_.get(), UV_READABLE, [this](int) { on_timer(); }) {}

void Alarm::set(std::optional<BootTime> at) {
  wanted_ = at;
  // A move to a later time waits for on_timer(), which saves a system call in most turns.
  if (at ? !armed_ || *at < *armed_ : armed_.has_value()) arm(at);
}

void Alarm::on_timer() {
  std::uint64_t rings = 0;
  if (read(timer_.get(), &rings, sizeof rings) < 0) return;
  if (!wanted_ || *wanted_ > boot_now()) return arm(wanted_);
  wanted_ = armed_ = std::nullopt;
  callback_();
}

void Alarm::arm(std::optional<BootTime> at) {
  armed_ = at;
  // Relative, since libfaketime shifts absolute timers on any clock. A time of 0 disarms.
  const Micros when = at ? std::max(*at - boot_now(), 1us) : 0us;
  const itimerspec setting{.it_value = {when / 1s, (when % 1s).count() * 1000}};
  timerfd_settime(timer_.get(), 0, &setting, nullptr);
}

}  // namespace nodelock::agent
