// Each verb declares its options, parses, acts, and returns the exit code or throws Failure.
#pragma once

#include "cli/common/invocation.h"

namespace nodelock::cli {

int acquire(Invocation& call);
int history(Invocation& call);
int keep_alive(Invocation& call);
int list(Invocation& call);
int metrics(Invocation& call);
int ping(Invocation& call);
int release(Invocation& call);
int renew(Invocation& call);
int resume(Invocation& call);
int run(Invocation& call);
int status(Invocation& call);
int ttl(Invocation& call);
int wait(Invocation& call);
int watch(Invocation& call);

/// For a change that got 69 or 74: says that it may have happened, and to whose hold.
Error with_unknown_outcome(Error error, const std::string& name, const Selector& which);
/// The cells that `history` and `watch` show.
std::vector<std::string> event_row(const Event& event);

}  // namespace nodelock::cli
