#include "cli/verbs/verbs.h"

namespace nodelock::cli {

int renew(Invocation& call) {
  Renew request;
  call.expect_name(request.name);
  call.expect_selector(request.which);
  call.options().duration("--ttl", request.ttl, "The new time left (the TTL that was granted)",
                          1ms);
  call.parse();

  const Reply reply = call.client().call(request);
  if (reply.error) throw Failure(with_unknown_outcome(*reply.error, request.name, request.which));
  call.show(reply);
  return 0;
}

}  // namespace nodelock::cli
