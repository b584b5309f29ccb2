// Any bytes give a refusal or a valid request, and a request survives being encoded again.
#include "protocol/base/check.h"
#include "protocol/base/failure.h"
#include "protocol/base/text.h"
#include "protocol/wire/codec.h"
#include "protocol/wire/frame.h"

using namespace nodelock;

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  const std::string_view bytes(reinterpret_cast<const char*>(data), size);
  leading_id(bytes);
  std::optional<std::size_t> length;
  try {
    length = frame_length(bytes, request_frame);
  } catch (const Failure&) {
    return 0;
  }
  if (!length) return 0;
  invariant(!frame_length(bytes.substr(0, *length - 1), request_frame),
            "a frame needs all its bytes");

  const Call call = decode_call(bytes.substr(0, *length));
  if (const auto* error = std::get_if<Error>(&call.body)) {
    invariant(printable(error->message) == error->message, "a refusal is plain text");
    invariant(error->message != "the message is not msgpack", "msgpack-c agrees on the frame");
    return 0;
  }
  std::string once;
  std::string twice;
  encode_request(once, 1, std::get<Request>(call.body));
  encode_request(twice, 1, std::get<Request>(decode_call(once).body));
  invariant(once == twice, "decoding keeps every field");
  return 0;
}
