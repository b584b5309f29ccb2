// An entry of the history. The state folder and the fleet's notes store it in the same form.
#pragma once

#include <optional>
#include <string>

#include "protocol/base/messages.h"

namespace nodelock::rollout {

enum class Outcome : std::uint8_t { rebooted, aborted, failed, no_reboot, unhealthy, interrupted };

constexpr auto names_of(Outcome) {
  return words("rebooted", "aborted", "failed", "no_reboot", "unhealthy", "interrupted");
}

/// An attempt that is over.
struct PastAttempt {
  std::int64_t number = 0;
  std::string reason;
  WallTime began;
  WallTime ended;
  std::string kernel_before;
  std::optional<std::string> kernel_after;
  Outcome outcome = Outcome::rebooted;
  std::string detail;

  bool operator==(const PastAttempt&) const = default;
};

void fields(Is<PastAttempt> auto& m, auto&& field) {
  field("number", m.number);
  field("reason", m.reason);
  field("began_unix_us", m.began);
  field("ended_unix_us", m.ended);
  field("kernel_before", m.kernel_before);
  field("kernel_after", m.kernel_after);
  field("outcome", m.outcome);
  field("detail", m.detail);
}

}  // namespace nodelock::rollout
