#include "cli/verbs/claim.h"

#include <algorithm>

#include "protocol/base/limits.h"
#include "protocol/base/phrases.h"
#include "protocol/base/text.h"
#include "protocol/os/system.h"
#include "protocol/program/log.h"

namespace nodelock::cli {

Claim::Claim(Invocation& call, const std::string& ttl_help, const char* wait_names) : call_(call) {
  Options& options = call.options();
  call.expect_name(request.name);
  options.duration("--ttl", request.ttl, ttl_help, 1ms);
  options.text("--reason", "TEXT", request.reason,
               "Why; shown to everyone who finds the lock held");
  call.expect_wait(request.wait, "Wait this long for the lock, or 'forever'", wait_names);
  options.flag("-n,--nonblock", at_once_, "Do not wait (the default)");
  options.flag("--nb,--nonblocking", at_once_too_, "");
  options.flag("-s,--shared", shared_, "Share the lock with other shared holders");
  options.flag("-x,-e,--exclusive", exclusive_, "Be the only holder (the default)");
  options.number("--slots", request.slots, "Be one of at most N holders", 1, limits::slots);
  options.duration("--max-hold", request.max_hold,
                   "The longest that the hold may last, with all its renewals", 1ms);
  options.choice("--on-expiry", request.on_expiry,
                 "If the hold is not released: free the lock, or halt it");
}

void Claim::complete(std::string_view label) {
  if ((shared_ && exclusive_) || ((shared_ || exclusive_) && request.slots)) {
    throw Failure(Code::invalid, "give only one of --shared, --slots and --exclusive");
  }
  if (at_once() && request.wait != 0ms)
    throw Failure(Code::invalid, "-n and --wait contradict each other");
  if (shared_) request.mode = Mode::shared;
  own_owner_ = request.owner.empty();
  if (own_owner_) {
    request.owner =
        format("{}-{}-{:012x}", printable(label.substr(0, 32)), getpid(), random_number() >> 16U);
  }
  validate(request);
}

Reply Claim::obtain(Signals& signals) {
  const bool shows_place = request.wait != 0ms && !call_.quiet() && isatty(STDERR_FILENO) != 0;
  std::optional<int> signal;
  Millis period = shows_place ? 500ms : 0ms;
  if (!held.empty()) period = std::clamp(held.shortest_ttl() / 20, 1ms, 100ms);
  next_showing_ = boot_now() + 400ms;
  auto reply = call_.client().call(request, {.fd = signals.fd(), .period = period, .check = [&] {
                                               signal = signals.take_unless_ignored();
                                               if (signal) return true;
                                               if (!held.empty()) renew_held();
                                               if (shows_place && boot_now() >= next_showing_)
                                                 show_place();
                                               return false;
                                             }});
  if (signal || !reply) {
    if (reply && !reply->error) give_back(reply->get<HoldInfo>());
    give_up(signal.value_or(SIGTERM));
  }
  if (reply->error)
    reply->error = with_unknown_outcome(*reply->error, request.name, {.owner = request.owner});
  return *reply;
}

void Claim::keep_held(Signals& signals, BootTime until, int fd,
                      const std::function<bool()>& is_done) {
  for (renew_held(); !is_done() && boot_now() < until; renew_held()) {
    std::vector<pollfd> fds{{fd, POLLIN, 0}, {signals.fd(), POLLIN, 0}};
    held.add_descriptors(fds);
    poll_until(fds, std::min({until, held.wake_at(), held.seen().deadline}));
    if (const auto signal = signals.take_unless_ignored()) give_up(*signal);
    if (fds[0].revents != 0) return;
  }
}

bool Claim::give_back(const HoldInfo& hold) {
  if (!own_owner_ && hold.created != true) return false;
  const Reply reply = call_.client().release(
      {.name = hold.name, .which = {.token = hold.token}, .reason = "given back unused"});
  return !reply.error || reply.is(Code::not_held);
}

void Claim::give_up(int signal) {
  log(Priority::error,
      format("the wait for {} was ended by signal {}, so nothing has run", request.name, signal));
  held.give_back();
  die_of(signal);
}

void Claim::renew_held() {
  held.step();
  const HoldRenewer& weakest = held.weakest().renewer;
  if (weakest.lost() && weakest.lost()->code == Code::denied) throw Failure(*weakest.lost());
  if (const std::string why = weakest.why_unsafe(boot_now()); !why.empty())
    throw Failure(Code::lost, format("lost a lock before the command started: {}", why));
}

void Claim::show_place() {
  next_showing_ = boot_now() + 400ms;
  Client observer(call_.client().socket(), 200ms);
  const Reply reply = observer.call(Status{.name = request.name});
  if (reply.error) return;
  const auto status = reply.get<LockStatus>();
  const auto own =
      std::find_if(status.waiters.begin(), status.waiters.end(),
                   [&](const WaiterInfo& waiter) { return waiter.owner == request.owner; });
  if (own == status.waiters.end() || status.holds.empty()) return;
  const auto place = own - status.waiters.begin() + 1;
  std::string state = format("{} {} {}", place, status.holds.front().token, status.hold_count());
  if (std::exchange(shown_, state) == state) return;
  log(Priority::info, format("waiting, number {} in the queue: {}", place,
                             describe_holders(status.holds, status.hold_count())));
}

}  // namespace nodelock::cli
