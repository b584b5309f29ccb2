#include <array>
#include <cstring>
#include <msgpack/pack.hpp>
#include <utility>

#include "protocol/wire/codec.h"
#include "protocol/wire/fields.h"

namespace nodelock {
namespace {

class Encoder {
 public:
  explicit Encoder(std::string& out) : sink_{out}, packer_(sink_) {}

  void array(std::size_t size) { packer_.pack_array(static_cast<std::uint32_t>(size)); }
  void nil() { packer_.pack_nil(); }

  void put(std::int64_t number) { packer_.pack_int64(number); }
  void put(Millis span) { put(span.count()); }
  void put(WallTime at) { put(to_millis(at.time_since_epoch())); }
  void put(const std::string& text) { put(std::string_view(text)); }
  void put(const Cursor& cursor) { cursor.text.empty() ? nil() : put(cursor.text); }

  void put(std::string_view text) {
    const auto size = static_cast<std::uint32_t>(text.size());
    packer_.pack_str(size).pack_str_body(text.data(), size);
  }

  template <class T>
  void put(const std::optional<T>& value) {
    value ? put(*value) : nil();
  }

  template <class T>
  void put(const std::vector<T>& items) {
    array(items.size());
    for (const T& item : items) put(item);
  }

  /// Most replies are a hold. Flattened, this copies the names of its fields as constants.
  [[gnu::flatten]] void put(const HoldInfo& hold) { put_fields(hold); }

  template <class T>
  void put(const T& value) {
    if constexpr (std::is_same_v<T, bool>) {
      value ? packer_.pack_true() : packer_.pack_false();
    } else if constexpr (std::is_integral_v<T>) {
      put(std::int64_t{value});
    } else if constexpr (std::is_enum_v<T>) {
      put(name_of(value));
    } else {
      put_fields(value);
    }
  }

 private:
  /// Gathers the many small pieces of a message, which std::string would append one call each.
  class Sink {
   public:
    explicit Sink(std::string& out) : out_(out) {}
    ~Sink() { out_.append(pieces_.data(), used_); }
    Sink(const Sink&) = delete;
    Sink& operator=(const Sink&) = delete;

    void write(const char* bytes, std::size_t size) {
      if (size <= pieces_.size() - used_) {
        std::memcpy(pieces_.data() + used_, bytes, size);
        used_ += size;
      } else {
        spill(bytes, size);
      }
    }

   private:
    [[gnu::noinline]] void spill(const char* bytes, std::size_t size) {
      out_.append(pieces_.data(), std::exchange(used_, 0)).append(bytes, size);
    }

    std::string& out_;
    std::array<char, 512> pieces_;
    std::size_t used_ = 0;
  };

  template <class T>
  void put_fields(const T& value) {
    std::uint32_t count = 0;
    fields(value, [&](std::string_view, const auto& field) { count += present(field) ? 1 : 0; });
    packer_.pack_map(count);
    fields(value, [&](std::string_view key, const auto& field) {
      if (!present(field)) return;
      put(key);
      put(field);
    });
  }

  template <class T>
  static bool present(const T& field) {
    if constexpr (requires { field.has_value(); }) return field.has_value();
    return true;
  }

  Sink sink_;
  msgpack::packer<Sink> packer_;
};

}  // namespace

void encode_request(std::string& out, MessageId id, const Request& request) {
  Encoder encoder(out);
  encoder.array(4);
  encoder.put(0);
  encoder.put(id);
  std::visit(
      [&](const auto& params) {
        encoder.put(params.method);
        encoder.array(1);
        encoder.put(params);
      },
      request);
}

void encode_reply(std::string& out, std::optional<MessageId> id, const Result& result) {
  Encoder encoder(out);
  encoder.array(4);
  encoder.put(1);
  encoder.put(id);
  const bool failed = std::holds_alternative<Error>(result);
  if (!failed) encoder.nil();
  std::visit([&](const auto& value) { encoder.put(value); }, result);
  if (failed) encoder.nil();
}

void encode_event(std::string& out, const Event& event) {
  Encoder encoder(out);
  encoder.array(3);
  encoder.put(2);
  encoder.put(std::string_view("event"));
  encoder.array(1);
  encoder.put(event);
}

std::string encode_result(const Result& result) {
  std::string out;
  std::visit([&](const auto& value) { Encoder(out).put(value); }, result);
  return out;
}

}  // namespace nodelock
