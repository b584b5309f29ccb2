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
  auto status = reply.get<LockStatus>();
  if (status.more_holds) status.holds = call.client().holds(request.name, request.which);
  for (const HoldInfo& hold : status.holds) longest = std::max(longest, hold.remaining);
  status.more_holds.reset();
  call.show({.body = encode_result(status)}, format("{}\n", longest / 1s));
  return 0;
}

}  // namespace nodelock::cli
