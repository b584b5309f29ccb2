// How a node stands, and why.
#pragma once

#include <optional>
#include <string>

#include "cli/rollout/nodes/states.h"

namespace nodelock::rollout {

/// What a failed command was, and what it printed. Either may have a secret, so only the
/// coordinator's own user gets to see them.
struct Transcript {
  std::string lines;    ///< the last few
  std::string command;  ///< empty for a hook

  bool operator==(const Transcript&) const = default;
};

/// The keys under which a transcript is stored.
constexpr std::string_view secret_keys = "output command blocker_output";

/// Any user may see the texts, and they travel to the fleet and to hooks.
struct Verdict {
  NodeState state = NodeState::idle;
  std::optional<Cause> cause;
  std::optional<Code> code;  ///< the exit code; nothing stands for 0
  std::string text;
  /// The text without any countdown, so that it changes only when the situation does.
  std::string steady_text = text;
  Transcript output;
  bool needs_person = false;  ///< it is deferred, and that will not pass by itself

  bool operator==(const Verdict&) const = default;
};

void fields(Is<Verdict> auto& m, auto&& field) {
  field("state", m.state);
  word_field(field, "cause", m.cause);
  field("code", m.code);
  field("text", m.text);
  field("steady_text", m.steady_text);
  field("output", m.output.lines);
  field("command", m.output.command);
  field("needs_person", m.needs_person);
}

constexpr const char* about_no_check =
    "it was not checked, since no systemd answers and no health-check is set";

inline Verdict deferred(Cause cause, const std::string& text, const std::string& steady_text) {
  return {NodeState::deferred, cause, Code::busy, text, steady_text};
}
inline Verdict deferred(Cause cause, const std::string& text) {
  return deferred(cause, text, text);
}

inline Verdict failed(Cause cause, const std::string& text, const Transcript& output = {}) {
  const Code code = cause == Cause::config    ? Code::config
                    : cause == Cause::storage ? Code::storage
                                              : Code::failed;
  return {NodeState::failed, cause, code, text, text, output};
}

inline Verdict down(Cause cause, const std::string& text, const Transcript& output = {}) {
  return {NodeState::down, cause, Code::busy, text, text, output};
}

/// The agent would refuse the settings in every pass. The pass exits with the agent's code.
inline Verdict refused(Code code, const std::string& text) {
  return {NodeState::failed, Cause::config, code, text};
}

/// The first line of `status`, and the coordinator's line in the log.
inline std::string summary_of(const Verdict& verdict) {
  return (verdict.state == NodeState::deferred ? "deferred: " : "") + verdict.text;
}

}  // namespace nodelock::rollout
