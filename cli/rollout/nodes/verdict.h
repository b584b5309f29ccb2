// How a node stands, and why.
#pragma once

#include <optional>
#include <string>

#include "cli/rollout/nodes/states.h"

namespace nodelock::rollout {

struct Verdict {
  NodeState state = NodeState::idle;
  std::optional<Cause> cause;
  std::optional<Code> code;  ///< the exit code; nothing stands for 0
  std::string text;
  /// The text without any countdown, so that it changes only when the situation does.
  std::string steady_text = text;
  std::string output;         ///< the last lines that a failed hook or command printed
  bool needs_person = false;  ///< it is deferred, and that will not pass by itself

  bool operator==(const Verdict&) const = default;
};

void fields(Is<Verdict> auto& m, auto&& field) {
  field("state", m.state);
  word_field(field, "cause", m.cause);
  field("code", m.code);
  field("text", m.text);
  field("steady_text", m.steady_text);
  field("output", m.output);
  field("needs_person", m.needs_person);
}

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

/// The agent would refuse the settings in every pass. The pass exits with the agent's code.
inline Verdict refused(Code code, const std::string& text) {
  return {NodeState::failed, Cause::config, code, text};
}

/// The first line of `status`, and the coordinator's line in the log.
inline std::string summary_of(const Verdict& verdict) {
  return (verdict.state == NodeState::deferred ? "deferred: " : "") + verdict.text;
}

}  // namespace nodelock::rollout
