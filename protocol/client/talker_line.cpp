#include "protocol/client/talker_line.h"

#include "protocol/os/system.h"

namespace nodelock {

pollfd TalkerLine::descriptor() const {
  const auto& connection = client_.connection();
  return {connection ? connection->fd() : -1, POLLIN, 0};
}

void TalkerLine::step(Talker& talker) {
  try {
    receive(talker);
    send(talker.advance(boot_now()));
  } catch (const Failure& failure) {
    hang_up();
    talker.on_disconnect(failure.error(), boot_now());
  }
}

void TalkerLine::receive(Talker& talker) {
  auto& connection = client_.connection();
  while (const auto message = connection ? connection->receive() : std::nullopt) {
    auto awaited = awaited_.extract(message->id.value_or(0));
    if (!awaited) continue;
    Result& answer = awaited.mapped().answer;
    if (message->kind == Incoming::Kind::error) answer = Error{};
    decode_into(message->body, answer);
    talker.on_answer(awaited.mapped().number, answer, boot_now());
  }
}

void TalkerLine::send(const Talker::Output& output) {
  if (output.hangs_up) hang_up();
  auto& connection = client_.connection();
  for (const auto& [number, request] : output.requests) {
    if (!connection) connection.emplace(client_.socket());
    awaited_[connection->send(request)] = {number, empty_answer_to(request)};
  }
}

void TalkerLine::hang_up() {
  client_.connection().reset();
  awaited_.clear();
}

}  // namespace nodelock
