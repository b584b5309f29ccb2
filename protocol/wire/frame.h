// Finds where one msgpack value ends in a stream, without allocating.
//
// msgpack-c allocates from a claimed count and checks a string's length only once all of it has
// come. This refuses a claim as soon as its header is there.
#pragma once

#include <cstddef>
#include <optional>
#include <string_view>

#include "protocol/base/limits.h"

namespace nodelock {

struct FrameLimits {
  std::size_t bytes;
  std::size_t values;
};

constexpr FrameLimits request_frame{limits::request_bytes, limits::request_values};
constexpr FrameLimits reply_frame{1024 * limits::mib, 1024 * limits::mib};

/// The length of the value that `bytes` starts with, or nothing while it is incomplete.
/// Throws Failure: `limit` if it cannot fit the limits, `protocol` if it is not msgpack.
std::optional<std::size_t> frame_length(std::string_view bytes, FrameLimits most);

}  // namespace nodelock
