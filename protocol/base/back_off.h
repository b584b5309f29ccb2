#pragma once

#include <algorithm>

#include "protocol/base/time.h"

namespace nodelock {

/// When to try again. The pause doubles with each failure in a row.
class BackOff {
 public:
  explicit BackOff(Micros longest) : longest_(longest) {}

  void failed(BootTime now) {
    pause_ = std::clamp<Micros>(2 * pause_, 50ms, longest_);
    next_try_ = now + pause_;
  }
  void succeeded() { *this = BackOff(longest_); }
  BootTime next_try() const { return next_try_; }

 private:
  Micros longest_;
  Micros pause_{};
  BootTime next_try_;
};

}  // namespace nodelock
