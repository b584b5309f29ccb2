// How `nodelock run` gets all its locks before the command starts.
#pragma once

#include "cli/verbs/run_line.h"

namespace nodelock::cli {

/// Takes all the locks of `line` into its claim, within one wait. If it throws Failure, it has
/// given back every one.
void obtain_all(RunLine& line, Client& client, Signals& signals);

}  // namespace nodelock::cli
