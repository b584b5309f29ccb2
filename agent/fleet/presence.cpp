#include "agent/fleet/presence.h"

#include "protocol/base/text.h"
#include "protocol/os/system.h"

namespace nodelock::fleet {
namespace {

constexpr std::int64_t lease_seconds = 6;
constexpr Micros renew_period = 2s;
/// The lease is kept this long after the last waiter, for the next.
constexpr Micros linger = 30s;

}  // namespace

void Presence::want() {
  wanted_ = true;
  wanted_at_ = boot_now();
}

void Presence::poll() {
  vanished_.clear();
  gap_ = false;
  if (wanted_ && boot_now() > wanted_at_ + linger) {
    wanted_ = false;
    lease_ = 0;
    call_.reset();
    watch_.reset();
  }
  if (const auto answer = call_ ? call_->take() : std::nullopt) {
    call_.reset();
    if (!answer->error) lease_ = answer->lease;
    due_ = boot_now() + (answer->error || lease_ == 0 ? retry_pause : renew_period);
    gap_ = answer->error || !watch_;
    if (!answer->error && !watch_)
      watch_ = etcd_.stream(gateway::watch(gateway::under(keys_.agents()), answer->revision, true));
  }
  poll_watch();
  if (wanted_ && !call_ && boot_now() >= due_ && etcd_.ready()) {
    call_ = etcd_.call(lease_ == 0 ? gateway::grant_lease(lease_seconds)
                                   : gateway::renew_lease(lease_));
  }
}

void Presence::poll_watch() {
  while (const auto line = watch_ ? watch_->take_line() : std::nullopt) {
    if (line->error) watch_.reset();
    for (const gateway::Entry& event : line->events) {
      vanished_.push_back(
          parse_number(std::string_view(event.key).substr(keys_.agents().size())).value_or(0));
    }
  }
}

std::optional<BootTime> Presence::wake_at() const {
  return wanted_ && !call_ && etcd_.ready() ? std::optional(due_) : std::nullopt;
}

}  // namespace nodelock::fleet
