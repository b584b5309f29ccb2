#include "cli/verbs/verbs.h"
#include "protocol/base/text.h"

namespace nodelock::cli {

int ttl(Invocation& call) {
  Status request;
  call.expect_name(request.name);
  call.expect_selector(request.which);
  call.parse();

  const Reply reply = call.client().call(request);
  Millis longest{0};
  for (const HoldInfo& hold : reply.get<LockStatus>().holds)
    longest = std::max(longest, hold.remaining);
  call.show(reply, format("{}\n", longest / 1s));
  return 0;
}

}  // namespace nodelock::cli
