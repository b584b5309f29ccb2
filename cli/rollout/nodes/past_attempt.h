// The entries of the history. The state folder and the fleet's notes store them in the same form.
#pragma once

#include <optional>
#include <string>

#include "cli/rollout/nodes/states.h"

namespace nodelock::rollout {

enum class Outcome : std::uint8_t {
  rebooted,
  aborted,
  failed,
  no_reboot,
  unhealthy,
  interrupted,
  done,  ///< an action has run, and the node is healthy
  late,  ///< the node came back healthy, but its hold had ended
  lost,
  booted,   ///< without the coordinator
  expired,  ///< a request that the node has never seen
  maintained,
};

constexpr auto names_of(Outcome) {
  return words("rebooted", "aborted", "failed", "no_reboot", "unhealthy", "interrupted", "done",
               "late", "lost", "booted", "expired", "maintained");
}

constexpr std::int64_t attempts_per_node = 200;
constexpr Millis keep_history = 400 * 24h;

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
  std::string by;      ///< who requested it; empty for a sentinel
  std::string action;  ///< empty for a reboot
  std::optional<Millis> out_of_service;
  std::int64_t count = 1;  ///< of repeats of one failure, from `began` to `ended`

  bool operator==(const PastAttempt&) const = default;
};

void fields(Is<PastAttempt> auto& m, auto&& field) {
  field("number", m.number);
  field("reason", m.reason);
  field("began_unix_us", m.began);
  field("ended_unix_us", m.ended);
  field("kernel_before", m.kernel_before);
  field("kernel_after", m.kernel_after);
  word_field(field, "outcome", m.outcome);
  field("detail", m.detail);
  field("by", m.by);
  field("action", m.action);
  field("out_of_service_ms", m.out_of_service);
  field("count", m.count);
}

/// An order that a person has given, or a halt.
struct LoggedOrder {
  WallTime at;
  std::string verb;
  std::string subject;  ///< the nodes that it is about, or the halted lock
  std::string detail;
  std::string by;
};

void fields(Is<LoggedOrder> auto& m, auto&& field) {
  field("unix_us", m.at);
  field("verb", m.verb);
  field("subject", m.subject);
  field("detail", m.detail);
  field("by", m.by);
}

}  // namespace nodelock::rollout
