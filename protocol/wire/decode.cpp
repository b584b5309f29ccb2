#include <limits>
#include <msgpack/object.hpp>
#include <msgpack/unpack.hpp>
#include <span>

#include "protocol/base/failure.h"
#include "protocol/base/text.h"
#include "protocol/wire/codec.h"
#include "protocol/wire/fields.h"
#include "protocol/wire/frame.h"

namespace nodelock {
namespace {

using Object = msgpack::object;
using Type = msgpack::type::object_type;

/// The result points into `frame` and `zone`.
Object unpack(msgpack::zone& zone, std::string_view frame) {
  const auto by_reference = [](Type, std::size_t, void*) { return true; };
  try {
    return msgpack::unpack(zone, frame.data(), frame.size(), by_reference);
  } catch (const msgpack::unpack_error&) {
    throw Failure(Code::protocol, "the message is not msgpack");
  }
}

std::span<const Object> items(const Object& o) {
  if (o.type != Type::ARRAY) return {};
  return {o.via.array.ptr, o.via.array.size};
}

std::string_view text_of(const Object& o) {
  if (o.type != Type::STR) return {};
  return {o.via.str.ptr, o.via.str.size};
}

bool equals(const Object& o, unsigned number) {
  return o.type == Type::POSITIVE_INTEGER && o.via.u64 == number;
}

std::optional<MessageId> id_of(const Object& o) {
  if (o.type != Type::POSITIVE_INTEGER || o.via.u64 > std::numeric_limits<MessageId>::max()) {
    return std::nullopt;
  }
  return static_cast<MessageId>(o.via.u64);
}

Failure unknown(Code code, const char* what, std::string_view name) {
  return Failure({.code = code,
                  .message = format("unknown {} '{}'", what, printable(name.substr(0, 64))),
                  .too_new = true});
}

/// Fills structs from msgpack. Requests are read strictly; what an agent sends is not, because a
/// newer one may say more.
class Decoder {
 public:
  explicit Decoder(bool strict) : strict_(strict) {}

  void get(const Object& o, std::int64_t& number) {
    expect(o.type == Type::POSITIVE_INTEGER || o.type == Type::NEGATIVE_INTEGER, "an integer");
    expect(o.type == Type::NEGATIVE_INTEGER || o.via.i64 >= 0, "below 2^63");
    number = o.via.i64;
  }

  void get(const Object& o, bool& flag) {
    expect(o.type == Type::BOOLEAN, "true or false");
    flag = o.via.boolean;
  }

  void get(const Object& o, std::string& text) {
    expect(o.type == Type::STR, "a string");
    text = text_of(o);
  }

  void get(const Object& o, Millis& span) {
    std::int64_t count = 0;
    get(o, count);
    span = Millis{count};
    expect(!strict_ || span <= limits::duration, "at most 100 years");
  }

  void get(const Object& o, WallTime& at) {
    Millis since_1970{};
    get(o, since_1970);
    at = WallTime{since_1970};
  }

  void get(const Object& o, Cursor& cursor) { get(o, cursor.text); }

  template <class T>
  void get(const Object& o, std::optional<T>& value) {
    get(o, value.emplace());
  }

  template <class T>
  void get(const Object& o, std::vector<T>& values) {
    expect(o.type == Type::ARRAY, "an array");
    for (const Object& item : items(o)) get(item, values.emplace_back());
  }

  template <class T>
  void get(const Object& o, T& value) {
    if constexpr (std::is_enum_v<T>) {
      const auto known = named<T>(text_of(o));
      if (!known && strict_) {
        std::string choices = "one of:";
        for (const auto name : names_of(value)) choices += format(" {}", name);
        expect(false, choices);
      }
      value = known.value_or(T{});
    } else {
      expect(o.type == Type::MAP, "a map");
      std::uint32_t seen = 0;
      for (const auto& pair : std::span(o.via.map.ptr, o.via.map.size))
        get_field(pair, value, seen);
    }
  }

 private:
  template <class T>
  void get_field(const msgpack::object_kv& pair, T& message, std::uint32_t& seen) {
    key_ = text_of(pair.key);
    std::uint32_t bit = 1;
    bool known = false;
    fields(message, [&](std::string_view name, auto& field) {
      bit <<= 1U;
      if (known || name != key_) return;
      known = true;
      expect((seen & bit) == 0, "given once");
      seen |= bit;
      if (pair.val.type != Type::NIL) get(pair.val, field);
    });
    if (!known && strict_) {
      throw unknown(Code::invalid, "parameter", key_);
    }
  }

  void expect(bool condition, std::string_view what) const {
    if (condition) return;
    throw Failure(strict_ ? Code::invalid : Code::protocol, format("{} must be {}", key_, what));
  }

  bool strict_;
  std::string_view key_ = "the message";
};

template <std::size_t index = 0>
void choose_method(std::string_view method, Request& request) {
  if constexpr (index == std::variant_size_v<Request::Variant>) {
    throw unknown(Code::protocol, "method", method);
  } else {
    using Params = std::variant_alternative_t<index, Request::Variant>;
    if (Params::method == method) {
      request.emplace<index>();
    } else {
      choose_method<index + 1>(method, request);
    }
  }
}

void decode_request(const Object& method, const Object& params, Request& request) {
  choose_method(text_of(method), request);
  const auto maps = items(params);
  if (params.type != Type::ARRAY || maps.size() > 1 ||
      (!maps.empty() && maps[0].type != Type::MAP)) {
    throw Failure(Code::protocol, "the parameters must be an array that holds one map");
  }
  if (!maps.empty()) std::visit([&](auto& r) { Decoder(true).get(maps[0], r); }, request);
  validate(request);
}

/// The bytes of item `index` of the small array `frame`.
std::string_view raw_item(std::string_view frame, int index) {
  const auto type = static_cast<unsigned char>(frame.front());
  frame.remove_prefix(type < 0xdc ? 1 : 1 + (2U << (type & 1U)));
  for (;; --index) {
    const std::size_t length = frame_length(frame, reply_frame).value_or(0);
    if (index == 0) return frame.substr(0, length);
    frame.remove_prefix(length);
  }
}

}  // namespace

Call decode_call(std::string_view frame) {
  static msgpack::zone zone;  // reused, so that a request costs no allocation here
  zone.clear();
  Call call;
  try {
    const auto parts = items(unpack(zone, frame));
    if (parts.size() == 3 && equals(parts[0], 2)) return {.is_notification = true};
    if (parts.size() >= 2 && equals(parts[0], 0)) call.id = id_of(parts[1]);
    if (!call.id || parts.size() != 4) {
      throw Failure(Code::protocol, "a request is [0, id, method, [{parameters}]]");
    }
    decode_request(parts[2], parts[3], call.body.emplace<Request>());
  } catch (const Failure& failure) {
    call.body = failure.error();
  }
  return call;
}

std::optional<MessageId> leading_id(std::string_view bytes) {
  constexpr std::string_view request_start("\x94\x00", 2);
  if (!bytes.starts_with(request_start) || bytes.size() < 3) return std::nullopt;
  bytes.remove_prefix(request_start.size());
  try {
    const auto length = frame_length(bytes, {.bytes = 9, .values = 1});
    if (!length) return std::nullopt;
    msgpack::zone zone;
    return id_of(unpack(zone, bytes.substr(0, *length)));
  } catch (const Failure&) {
    return std::nullopt;
  }
}

Incoming decode_incoming(std::string_view frame) {
  msgpack::zone zone;
  const auto parts = items(unpack(zone, frame));
  if (parts.size() == 4 && equals(parts[0], 1)) {
    const bool failed = parts[2].type != Type::NIL;
    return {failed ? Incoming::Kind::error : Incoming::Kind::result, id_of(parts[1]),
            std::string(raw_item(frame, failed ? 2 : 3))};
  }
  if (parts.size() == 3 && equals(parts[0], 2) && items(parts[2]).size() == 1) {
    return {Incoming::Kind::event, std::nullopt, std::string(raw_item(raw_item(frame, 2), 0))};
  }
  throw Failure(Code::protocol, "the answer is not msgpack-rpc: is this a nodelock agent?");
}

void decode_into(std::string_view body, Result& result) {
  msgpack::zone zone;
  std::visit([&](auto& value) { Decoder(false).get(unpack(zone, body), value); }, result);
}

Event decode_event(std::string_view body) {
  msgpack::zone zone;
  Event event;
  Decoder(false).get(unpack(zone, body), event);
  return event;
}

}  // namespace nodelock
