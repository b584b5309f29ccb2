#include "protocol/wire/frame.h"

#include <array>
#include <cstdint>

#include "protocol/base/failure.h"
#include "protocol/base/text.h"

namespace nodelock {
namespace {

/// What follows a type byte: `count_bytes` that give a count, then `fixed` bytes, then for each
/// counted item either one byte or `values_each` nested values.
struct Layout {
  unsigned count_bytes = 0;
  unsigned fixed = 0;
  unsigned values_each = 0;
  std::uint64_t count = 0;
};

Layout layout_of(unsigned type) {
  if (type < 0x80 || type >= 0xe0) return {};                         // small integer
  if (type < 0x90) return {.values_each = 2, .count = type & 0x0fU};  // small map
  if (type < 0xa0) return {.values_each = 1, .count = type & 0x0fU};  // small array
  if (type < 0xc0) return {.count = type & 0x1fU};                    // small string
  if (type == 0xc1) throw Failure(Code::protocol, "the message is not msgpack");
  if (type < 0xc4) return {};                                                // nil, false, true
  if (type < 0xc7) return {.count_bytes = 1U << (type - 0xc4)};              // binary
  if (type < 0xca) return {.count_bytes = 1U << (type - 0xc7), .fixed = 1};  // extension
  if (type < 0xcc) return {.fixed = 4U << (type - 0xca)};                    // float
  if (type < 0xd4) return {.fixed = 1U << (type & 3U)};                      // integer
  if (type < 0xd9) return {.fixed = 1 + (1U << (type - 0xd4))};              // small extension
  if (type < 0xdc) return {.count_bytes = 1U << (type - 0xd9)};              // string
  return {.count_bytes = 2U << (type & 1U), .values_each = type < 0xde ? 1U : 2U};  // array, map
}

void check_limit(std::uint64_t claimed, std::size_t most, std::string_view unit) {
  if (claimed > most) {
    throw Failure(Code::limit, format("the message is too large: the limit is {} {}", most, unit));
  }
}

}  // namespace

std::optional<std::size_t> frame_length(std::string_view bytes, FrameLimits most) {
  std::array<std::uint64_t, limits::request_depth + 1> owed{1};  // values to come, by depth
  std::size_t depth = 0;
  std::uint64_t values = 1;
  std::uint64_t at = 0;
  while (owed.at(depth) > 0) {
    check_limit(at + 1, most.bytes, "bytes");
    if (at >= bytes.size()) return std::nullopt;
    Layout layout = layout_of(static_cast<unsigned char>(bytes[at++]));
    if (at + layout.count_bytes > bytes.size()) return std::nullopt;
    for (unsigned i = 0; i < layout.count_bytes; ++i) {
      layout.count = (layout.count << 8U) | static_cast<unsigned char>(bytes[at++]);
    }
    --owed.at(depth);
    if (layout.values_each == 0) {
      at += layout.fixed + layout.count;
    } else {
      if (++depth == owed.size()) check_limit(depth, limits::request_depth, "levels of nesting");
      owed.at(depth) = layout.count * layout.values_each;
      values += owed.at(depth);
      check_limit(values, most.values, "values");
    }
    while (depth > 0 && owed.at(depth) == 0) --depth;
  }
  check_limit(at, most.bytes, "bytes");
  if (at > bytes.size()) return std::nullopt;
  return at;
}

}  // namespace nodelock
