#include "cli/verbs/verbs.h"
#include "protocol/base/phrases.h"
#include "protocol/base/text.h"

namespace nodelock::cli {
namespace {

std::string hold_lines(const HoldInfo& hold) {
  std::string details = format("held for {}, until {}",
                               format_duration(hold.deadline - hold.remaining - hold.acquired),
                               format_utc(hold.deadline));
  if (hold.max_hold) details += format(", max-hold {}", format_duration(*hold.max_hold));
  if (hold.pid) details += format(", bound to pid {}", *hold.pid);
  if (!hold.pid && hold.this_boot) details += ", bound to this boot";
  if (hold.on_expiry == OnExpiry::halt && !hold.releasing) details += ", halts on expiry";
  return format("  {}\n    {}\n", describe(hold), details);
}

std::string status_text(const LockStatus& status) {
  const HoldInfo& first = status.holds.at(0);
  std::string text =
      format("{} is held ({}) by\n", printable(status.name), describe(first.mode, first.slots));
  for (const HoldInfo& hold : status.holds) text += hold_lines(hold);
  if (status.more_holds)
    text += format("  and {} more, which 'nodelock list' shows\n", *status.more_holds);
  if (!status.waiters.empty()) text += "waiting, in order:\n";
  int place = 0;
  for (const WaiterInfo& waiter : status.waiters) {
    text += printable(format("  {}. {} ({}uid {}, {}) for {}{}{}", ++place, waiter.owner,
                             waiter.node ? format("node {}, ", *waiter.node) : "", waiter.uid,
                             describe(waiter.mode, waiter.slots), format_duration(waiter.waited),
                             waiter.reason.empty() ? "" : ": ", waiter.reason)) +
            '\n';
  }
  if (status.more_waiters) text += format("  and {} more\n", *status.more_waiters);
  return text;
}

std::string absence_text(const Error& error) {
  std::string text = printable(error.message) + '\n';
  if (!error.holds || error.holds->empty()) return text;
  text += "still held by\n";
  for (const HoldInfo& hold : *error.holds) text += hold_lines(hold);
  return text;
}

}  // namespace

int status(Invocation& call) {
  Status request;
  bool wants_free = false;
  call.expect_name(request.name);
  call.expect_selector(request.which);
  call.options().flag("--free", wants_free, "Exit 0 if the lock is free, and 75 if it is held");
  call.parse();
  if (wants_free && !request.which.any()) {
    throw Failure(Code::invalid, "--free is about the whole lock: leave out --token and --owner");
  }

  const Reply reply = call.client().call(request);
  if (reply.error && (reply.is(Code::not_held) || reply.is(Code::halted))) {
    if (wants_free && reply.is(Code::not_held)) {
      call.show({.body = encode_result(LockStatus{request.name})}, absence_text(*reply.error));
      return 0;
    }
    if (!call.json()) call.show(absence_text(*reply.error));
    return call.fail(*reply.error, true);
  }
  const auto held = reply.get<LockStatus>();
  if (!wants_free || !call.json()) call.show(reply, status_text(held));
  if (!wants_free) return 0;
  return call.fail({.code = Code::busy,
                    .message = describe_holders(held.holds, held.hold_count()),
                    .name = held.name,
                    .holds = held.holds},
                   true);
}

}  // namespace nodelock::cli
