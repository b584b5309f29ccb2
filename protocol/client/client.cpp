#include "protocol/client/client.h"

#include <array>

#include "protocol/base/duration.h"
#include "protocol/base/limits.h"
#include "protocol/base/text.h"
#include "protocol/os/system.h"

namespace nodelock {

Client::Woken Client::pause(BootTime until, const Interruption& interruption) {
  for (;;) {
    std::array<pollfd, 2> fds{
        {{connection_ ? connection_->fd() : -1, POLLIN, 0}, {interruption.fd, POLLIN, 0}}};
    const bool periodic = interruption.period > 0ms;
    poll_until(fds, periodic ? std::min(until, next_check_) : until);
    if (fds[1].revents != 0 || (periodic && boot_now() >= next_check_)) {
      if (interruption.check()) return Woken::interrupted;
      next_check_ = boot_now() + interruption.period;
    }
    if (fds[0].revents != 0) return Woken::readable;
    if (boot_now() >= until) return Woken::late;
  }
}

std::optional<Reply> Client::take_reply(MessageId id) {
  while (connection_) {
    auto message = connection_->receive();
    if (!message) break;
    if (message->id != id) continue;
    Reply reply{.body = std::move(message->body)};
    if (message->kind == Incoming::Kind::error) reply.error = decode<Error>(reply.body);
    if (reply.error && reply.error->too_new == true) {
      reply.error = {
          .code = Code::protocol,
          .message = format("the agent at {} is too old ({}); upgrade it, and restart it", socket_,
                            reply.error->message),
          .too_new = true};
    }
    return reply;
  }
  return std::nullopt;
}

Result Client::answer_to(const Request& request, const Interruption& interruption) {
  try {
    const auto reply = call(request, interruption);
    if (!reply) return Error{.code = Code::busy, .message = "the wait was broken off"};
    if (reply->error) return *reply->error;
    Result answer = empty_answer_to(request);
    decode_into(reply->body, answer);
    return answer;
  } catch (const Failure& failure) {
    return failure.error();
  }
}

Reply Client::call(const Request& request) { return call(request, {}).value_or(Reply{}); }

std::optional<Reply> Client::call(Request request, const Interruption& interruption) {
  validate(request);
  const BootTime start = boot_now();
  Millis* const wait = wait_of(request);
  const bool forever = wait != nullptr && *wait == wait_forever;
  const BootTime wait_ends = start + (forever ? limits::duration : wait != nullptr ? *wait : 0ms);
  next_check_ = start + std::min(interruption.period, 100ms);

  BootTime give_up = start + timeout_;
  std::optional<BootTime> first_sent;
  std::string trouble;
  do {
    bool was_sent = false;
    Woken woken = Woken::readable;
    try {
      if (!connection_) connection_.emplace(socket_);
      const BootTime sent = boot_now();
      if (wait != nullptr && !forever) {
        *wait = std::max(std::chrono::ceil<Millis>(wait_ends - sent), 0ms);
      }
      const MessageId id = connection_->send(request);
      was_sent = true;
      const auto earlier = std::exchange(first_sent, first_sent.value_or(sent));
      while (woken == Woken::readable) {
        woken = pause(std::max(give_up, wait_ends + timeout_), interruption);
        // After hanging up, a grant is either here already or will never count as delivered.
        if (woken != Woken::readable) connection_->hang_up();
        if (auto reply = take_reply(id)) {
          if (woken != Woken::readable) connection_.reset();
          reply->sent = sent;
          reply->first_sent = earlier;
          return reply;
        }
      }
    } catch (const Failure& failure) {
      connection_.reset();
      if (failure.code() != Code::unavailable) {
        if (!was_sent) throw;
        return Reply{.error = failure.error()};
      }
      trouble = failure.what();
    }
    connection_.reset();
    if (woken == Woken::interrupted) return std::nullopt;
    if (woken == Woken::late) {
      trouble = "it is silent";
      break;
    }
    if (was_sent) give_up = std::min(boot_now(), wait_ends) + timeout_;
    if (pause(std::min(give_up, boot_now() + reconnect_pause), interruption) ==
        Woken::interrupted) {
      return std::nullopt;
    }
  } while (boot_now() < give_up);

  return Reply{.error = Error{.code = Code::unavailable,
                              .message = format("no answer from the agent at {} within {}: {}{}",
                                                socket_, format_duration(timeout_), trouble,
                                                first_sent ? "" : "; is it running?")},
               .first_sent = first_sent};
}

}  // namespace nodelock
