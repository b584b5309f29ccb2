#include "cli/verbs/verbs.h"
#include "protocol/base/text.h"

namespace nodelock::cli {

int resume(Invocation& call) {
  Resume request;
  call.expect_name(request.name);
  call.parse();

  const Reply state = call.client().call(Status{.name = request.name});
  if (!state.error || state.is(Code::not_held)) {
    throw Failure({.code = Code::not_held,
                   .message = format("{} is not halted", request.name),
                   .name = request.name,
                   .cause = EventKind::unknown});
  }
  if (!state.is(Code::halted)) throw Failure(*state.error);

  request.token = state.error->token;
  Reply reply = call.client().call(request);
  if (reply.is(Code::not_held) && reply.first_sent)
    reply = {.body = encode_result(Named{request.name})};
  if (reply.error) throw Failure(with_unknown_outcome(*reply.error, request.name, {}));
  call.show(reply);
  return 0;
}

}  // namespace nodelock::cli
