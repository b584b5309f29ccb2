#include <climits>

#include "cli/verbs/ancestry.h"
#include "cli/verbs/claim.h"
#include "cli/verbs/verbs.h"
#include "protocol/base/text.h"
#include "protocol/os/system.h"

namespace nodelock::cli {

int acquire(Invocation& call) {
  Claim claim(call, "How long the hold lasts unless renewed (the agent's default-ttl)");
  Acquire& request = claim.request;
  call.options().value("--owner", "TEXT", "A label; asking again under it returns the same hold",
                       [&](const std::string& owner) {
                         if (owner.empty()) throw Failure(Code::invalid, "the owner is empty");
                         request.owner = owner;
                       });
  call.options().number("--pid", request.pid, "End the hold when this process ends, too", 1,
                        INT_MAX);
  call.options().flag("--this-boot", request.this_boot, "End the hold at a reboot, too");
  call.parse();
  if (request.pid && request.this_boot)
    throw Failure(Code::invalid, "give --pid or --this-boot, not both");
  claim.complete("cli");
  if (request.wait != 0ms) {
    if (const auto outer = ancestors_hold(call.client(), request.name))
      throw nesting_conflict(outer->hold);
  }

  Signals signals{SIGINT, SIGTERM, SIGHUP, SIGQUIT};
  const Reply reply = claim.obtain(signals);
  const auto hold = reply.get<HoldInfo>();
  // This process may have been stopped for so long that the grant has lapsed unread.
  if (request.wait != 0ms && boot_now() >= reply.sent + hold.remaining) {
    const Reply check = call.client().call(Status{hold.name, {.token = hold.token}});
    if (check.error)
      throw Failure(with_unknown_outcome(*check.error, hold.name, {.owner = hold.owner}));
  }
  try {
    call.show(reply, format("{}\n", hold.token));
  } catch (const Failure& failure) {
    throw Failure(Code::storage,
                  format("{}; hold {} of {} {}", failure.what(), hold.token, hold.owner,
                         claim.give_back(hold) ? "was given back" : "is still held"));
  }
  return 0;
}

}  // namespace nodelock::cli
