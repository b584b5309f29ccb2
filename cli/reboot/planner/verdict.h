// How a node stands, in the words of `status`, the metrics and the fleet's rows.
#pragma once

#include <optional>
#include <string>

#include "protocol/base/messages.h"

namespace nodelock::reboot {

enum class NodeState : std::uint8_t {
  idle,
  ready,
  deferred,
  preparing,
  rebooting,
  recovering,
  failed,
  halted,
  lost,  ///< only in the fleet's view
};

constexpr auto names_of(NodeState) {
  return words("idle", "ready", "deferred", "preparing", "rebooting", "recovering", "failed",
               "halted", "lost");
}

enum class Cause : std::uint8_t {
  // Of `deferred`. A `lock` or a `slot` can also be what is halted.
  window,
  freeze,
  pause,
  interval,
  jitter,
  blocker,
  inhibitor,
  lock,
  slot,
  unavailable,
  // Of `failed`.
  sentinel,
  hook,
  reboot_command,
  no_reboot,
  health,
  loop,
  config,
  storage,
};

constexpr auto names_of(Cause) {
  return words("window", "freeze", "pause", "interval", "jitter", "blocker", "inhibitor", "lock",
               "slot", "unavailable", "sentinel", "hook", "reboot_command", "no_reboot", "health",
               "loop", "config", "storage");
}

struct Verdict {
  NodeState state = NodeState::idle;
  std::optional<Cause> cause;
  std::optional<Code> code;  ///< the exit code; nothing stands for 0
  std::string text;
  /// The same without any time left, so that it changes only when the situation does.
  std::string steady_text = text;
  std::string output;  ///< the last lines that a failed hook or command printed

  bool operator==(const Verdict&) const = default;
};

inline Verdict deferred(Cause cause, const std::string& text, const std::string& steady_text) {
  return {NodeState::deferred, cause, Code::busy, text, steady_text};
}
inline Verdict deferred(Cause cause, const std::string& text) {
  return deferred(cause, text, text);
}

inline Verdict failed(Cause cause, const std::string& text, const std::string& output = "") {
  const Code code = cause == Cause::config    ? Code::config
                    : cause == Cause::storage ? Code::storage
                                              : Code::failed;
  return {NodeState::failed, cause, code, text, text, output};
}

/// The first line of `status`, and the coordinator's line in the log.
inline std::string summary_of(const Verdict& verdict) {
  return (verdict.state == NodeState::deferred ? "deferred: " : "") + verdict.text;
}

}  // namespace nodelock::reboot
