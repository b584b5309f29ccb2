// A connection to an agent, real or simulated.
#pragma once

#include <functional>
#include <memory>

#include "protocol/client/core/talker.h"

namespace nodelock::reboot {

/// Says whether to break off. It is asked whenever something happens, and at least every second.
using Stop = std::function<bool()>;

class AgentLine {
 public:
  virtual ~AgentLine() = default;

  /// Waits for the answer, for at most the agent-timeout beyond the request's own wait. It never
  /// throws. If `stop` breaks the call off, the agent drops the request.
  virtual Result call(const Request& request, const Stop& stop = {}) = 0;
  /// Carries the talker's requests and answers, without waiting.
  virtual void step(Talker& talker) = 0;
  /// Returns a descriptor that is readable when step() has work, or -1.
  virtual int descriptor() const { return -1; }

  /// Asks all the questions of `dialogue`, and returns it.
  template <Dialogue Core>
  Core converse(Core dialogue) {
    while (const auto request = dialogue.next()) dialogue.take(call(*request));
    return dialogue;
  }
};

inline std::optional<Error> error_of(const Result& result) {
  const Error* error = error_in(result);
  return error != nullptr ? std::optional(*error) : std::nullopt;
}

}  // namespace nodelock::reboot
