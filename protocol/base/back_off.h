#pragma once

#include <algorithm>

#include "protocol/base/time.h"

namespace nodelock {

/// Returns the pause after so many failures in a row. It doubles from `first`, up to `longest`.
constexpr Micros doubling_pause(Micros first, std::int64_t failures, Micros longest) {
  Micros pause = first;
  for (; failures > 1 && pause < longest; --failures) pause *= 2;
  return std::min(pause, longest);
}

/// Says when to try a call again that has failed.
class BackOff {
 public:
  explicit BackOff(Micros longest) : longest_(longest) {}

  void failed(BootTime now) { next_try_ = now + doubling_pause(50ms, ++failures_, longest_); }
  void succeeded() { *this = BackOff(longest_); }
  BootTime next_try() const { return next_try_; }

 private:
  Micros longest_;
  std::int64_t failures_ = 0;
  BootTime next_try_;
};

}  // namespace nodelock
