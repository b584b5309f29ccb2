// What a pass would find and do now, learnt without changing anything.
#pragma once

#include "cli/reboot/driver/world.h"

namespace nodelock::reboot {

/// Which coordinator uses the state folder now.
enum class Running : std::uint8_t { none, once, service };

struct Forecast {
  enum class Question : std::uint8_t {
    status,
    dry_run,  ///< like `status`, but a pass of --once minds neither a back-off nor the last attempt
    progress,  ///< like `status`, but it goes by what the service has found, and runs no blocker
  };

  Forecast(World& world, State state, Running coordinator, Question question = Question::status);

  State stored;
  Running running;
  Observations seen;  ///< also what the verdict does not depend on
  Plan plan;          ///< the first one that would change something
  /// How the node stands. Its code is what the pass would exit with. Hooks and health checks are
  /// not run, so they are expected to succeed, unless one of them is the node's present failure.
  Verdict verdict;
  std::optional<RunningHook> running_hook;
};

}  // namespace nodelock::reboot
