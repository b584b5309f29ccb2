#include "cli/verbs/verbs.h"
#include "protocol/base/text.h"

namespace nodelock::cli {

int ping(Invocation& call) {
  call.parse();
  const Reply reply = call.client().call(Ping{});
  const auto pong = reply.get<Pong>();
  call.show(reply, format("agent {}, protocol {}\n", printable(pong.version), pong.protocol));
  return 0;
}

}  // namespace nodelock::cli
