#include "cli/common/output.h"
#include "cli/verbs/verbs.h"
#include "protocol/os/system.h"

namespace nodelock::cli {

int watch(Invocation& call) {
  Watch request;
  call.options().text("NAME", "", request.name, "Only this lock");
  call.parse();

  call.client().ask(request);
  auto& connection = call.client().connection();
  // It does not reconnect: the events in between would be missed without a word.
  while (connection) {
    std::optional<Incoming> message;
    try {
      message = connection->receive();
    } catch (const Failure& failure) {
      if (failure.code() != Code::unavailable) throw;
      break;
    }
    if (message) {
      call.show(call.json() ? Document::from_msgpack(message->body).line()
                            : Table(event_row(decode_event(message->body))).text());
    } else {
      pollfd readable{connection->fd(), POLLIN, 0};
      poll(&readable, 1, -1);
    }
  }
  throw Failure(Code::unavailable,
                "the agent closed the connection; later events are in 'nodelock history'");
}

}  // namespace nodelock::cli
