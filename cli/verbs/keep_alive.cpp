#include <array>

#include "cli/common/signals.h"
#include "cli/verbs/verbs.h"
#include "protocol/base/text.h"
#include "protocol/client/hold_renewer.h"
#include "protocol/os/system.h"

namespace nodelock::cli {

int keep_alive(Invocation& call) {
  Renew request;
  call.expect_name(request.name);
  call.expect_selector(request.which);
  call.parse();

  const Reply first = call.client().call(request);
  if (first.error) throw Failure(with_unknown_outcome(*first.error, request.name, request.which));
  HoldRenewer renewer(call.client(), first.get<HoldInfo>(), first.sent);
  Signals signals{SIGINT, SIGTERM, SIGHUP};

  // Past the deadline, an agent that is there gets a moment to say how the hold ended.
  constexpr Micros last_word = 250ms;
  BootTime give_up = BootTime::max();
  for (bool stopping = false;;) {
    renewer.step();
    if (const auto& lost = renewer.lost()) throw Failure(*lost);
    const BootTime now = boot_now();
    stopping = stopping || signals.take_unless_ignored();
    if (now < renewer.deadline() && stopping) return 0;
    give_up = now < renewer.deadline()
                  ? BootTime::max()
                  : std::max(std::min(give_up, now + last_word), renewer.deadline() + last_word);
    if (now >= give_up) {
      const HoldInfo& hold = renewer.hold();
      throw Failure(with_unknown_outcome(
          {.code = Code::unavailable,
           .message =
               format("the deadline of hold {} has passed: {}", hold.token, renewer.trouble())},
          hold.name, {hold.token, hold.owner}));
    }
    std::array<pollfd, 2> fds{{renewer.descriptor(), {stopping ? -1 : signals.fd(), POLLIN, 0}}};
    poll_until(
        fds, std::min(renewer.wake_at(), now < renewer.deadline() ? renewer.deadline() : give_up));
  }
}

}  // namespace nodelock::cli
