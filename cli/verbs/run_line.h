// The command line of `nodelock run`, which takes that of flock(1) too.
#pragma once

#include "cli/run/guardian.h"
#include "cli/verbs/claim.h"

namespace nodelock::cli {

struct RunLine {
  /// Throws Failure(invalid) or Printout.
  explicit RunLine(Invocation& call);

  Claim claim;
  Command command{.pid_variables = {"LISTEN_PID", "WATCHDOG_PID"}};
  RunTerms terms;
  bool verbose = false;
};

}  // namespace nodelock::cli
