// The command line of `nodelock run`, which takes that of flock(1) too.
#pragma once

#include <set>

#include "cli/run/guardian.h"
#include "cli/verbs/claim.h"

namespace nodelock::cli {

struct RunLine {
  /// Throws Failure(invalid) or Printout.
  explicit RunLine(Invocation& call);

  Claim claim;
  std::string name;
  /// All the locks. Every run takes its locks in this one order, so no two runs deadlock.
  std::set<std::string> names;
  Command command{.pid_variables = {"LISTEN_PID", "WATCHDOG_PID"}};
  RunTerms terms;
  bool verbose = false;
};

}  // namespace nodelock::cli
