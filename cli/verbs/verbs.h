// The table of verbs. The overview, each verb's help and the shells' completions all come from it.
// A new verb needs an entry here, and a file beside this one.
#pragma once

#include <array>

#include "cli/common/invocation.h"

namespace nodelock::cli {

/// Declares the verb's options, parses, acts, and returns the exit code or throws Failure.
using Action = int(Invocation& call);
Action acquire, renew, keep_alive, release, run, status, ttl, list, history, watch, wait, resume,
    ping, metrics;

struct Verb {
  std::string_view name;
  Action* act;
  const char* summary;
  const char* example;
};

inline constexpr auto verbs = std::to_array<Verb>({
    {"acquire", acquire, "Take a hold on a lock, and print its token",
     "token=$(nodelock acquire reboot --ttl 10m --reason 'kernel update')"},
    {"renew", renew, "Extend a hold once", "nodelock renew reboot --token \"$token\""},
    {"keep-alive", keep_alive, "Renew a hold until signalled",
     "nodelock keep-alive reboot --token \"$token\" &"},
    {"release", release, "End a hold, now or after a delay",
     "nodelock release reboot --token \"$token\""},
    {"run", run, "Hold a lock while a command runs; the command follows the name",
     "nodelock run --shared reboot --wait 1h backup /srv"},
    {"status", status, "Show who holds a lock and who waits, or how it last ended",
     "nodelock status reboot"},
    {"ttl", ttl, "Print the whole seconds that a hold has left", "nodelock ttl reboot"},
    {"list", list, "List holds and halted locks", "nodelock list db/"},
    {"history", history, "List past events, oldest first", "nodelock history reboot --limit 10"},
    {"watch", watch, "Print events as they happen", "nodelock watch --json"},
    {"wait", wait, "Wait until a lock is free, without taking it",
     "nodelock wait reboot --wait 5m"},
    {"resume", resume, "Put a halted lock back into use", "nodelock resume reboot"},
    {"ping", ping, "Check that the agent answers", "nodelock ping"},
    {"metrics", metrics, "Print metrics for Prometheus", "nodelock metrics >nodelock.prom.new"},
});

}  // namespace nodelock::cli
