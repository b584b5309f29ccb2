// The two shapes of a pure core that talks to an agent.
#pragma once

#include <concepts>

#include "protocol/base/messages.h"

namespace nodelock {

constexpr Millis reconnect_pause = 20ms;

inline const Error* error_in(const Result& result) { return std::get_if<Error>(&result); }

/// A core that asks one question after the other, until next() has none.
template <class Core>
concept Dialogue = requires(Core core, const Result& answer) {
  { core.next() } -> std::same_as<std::optional<Request>>;
  core.take(answer);
};

/// A core that runs beside other work, and never makes that work wait.
class Talker {
 public:
  struct Numbered {
    std::int64_t number = 0;
    Request request;
  };
  struct Output {
    bool hangs_up = false;  ///< close the connection first, so that the agent drops its requests
    std::vector<Numbered> requests;
  };

  virtual ~Talker() = default;

  /// Returns what is to be sent now. Call it after each event, and at wake_at().
  virtual Output advance(BootTime now) = 0;
  virtual BootTime wake_at() const = 0;
  virtual void on_answer(std::int64_t number, const Result& answer, BootTime now) = 0;
  /// No request that has been sent will be answered.
  virtual void on_disconnect(const Error& why, BootTime now) = 0;
};

}  // namespace nodelock
