// Messages to msgpack-rpc and back. A `frame` is one whole value, as frame_length() found it.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <variant>

#include "protocol/base/messages.h"

namespace nodelock {

using MessageId = std::uint32_t;

struct Call {
  std::optional<MessageId> id;        ///< empty if the frame is too broken to have one
  std::variant<Error, Request> body;  ///< a valid request, or why there is none
  bool is_notification = false;       ///< it gets no answer, and has no effect
};

/// What a client can receive.
struct Incoming {
  enum class Kind : std::uint8_t { result, error, event };
  Kind kind = Kind::result;
  std::optional<MessageId> id;  ///< empty for events, and for an error about the whole connection
  std::string body;             ///< msgpack, for decode()
};

// Each encoder appends to `out`.
void encode_request(std::string& out, MessageId id, const Request& request);
void encode_reply(std::string& out, std::optional<MessageId> id, const Result& result);
void encode_event(std::string& out, const Event& event);
/// The map alone, without a reply around it.
std::string encode_result(const Result& result);

/// Never throws for bad input: the error is in the result.
Call decode_call(std::string_view frame);
/// The id of the request that `bytes` starts, so that one too large to read can still be answered.
std::optional<MessageId> leading_id(std::string_view bytes);
/// Throws Failure(protocol).
Incoming decode_incoming(std::string_view frame);

// These ignore fields that they do not know, and throw Failure(protocol).
Event decode_event(std::string_view body);
/// Reads the kind of result that `result` already holds.
void decode_into(std::string_view body, Result& result);

template <class T>
T decode(std::string_view body) {
  Result result = T{};
  decode_into(body, result);
  return std::get<T>(std::move(result));
}

}  // namespace nodelock
