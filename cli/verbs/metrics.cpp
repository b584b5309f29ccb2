#include "cli/verbs/verbs.h"
#include "protocol/base/text.h"

namespace nodelock::cli {
namespace {

std::string seconds(Micros span) {
  return format("{}", std::chrono::duration<double>(span).count());
}

std::string heading(std::string_view name, std::string_view type, std::string_view help) {
  return format("# HELP nodelock_{0} {2}\n# TYPE nodelock_{0} {1}\n", name, type, help);
}

std::string prometheus_text(const Stats& stats) {
  std::string text;
  const auto add = [&](std::string_view name, const auto& value, std::string_view help) {
    text += heading(name, name.ends_with("_total") ? "counter" : "gauge", help);
    text += format("nodelock_{} {}\n", name, value);
  };
  add("holds", stats.holds, "Live holds.");
  add("waiters", stats.waiters, "Requests in the queue of a lock.");
  add("oldest_hold_age_seconds", seconds(stats.oldest_hold),
      "Time since the oldest live hold was granted.");
  add("halted_locks", stats.halted, "Locks that need a person to resume them.");
  add("connections", stats.connections, "Open client connections.");
  add("grants_total", stats.grants, "Holds granted.");
  add("releases_total", stats.releases, "Holds ended by their holders.");
  add("expiries_total", stats.expiries, "Holds that reached their deadline.");
  add("revocations_total", stats.revocations, "Holds ended by force, or taken back undelivered.");
  add("clock_steps_total", stats.clock_steps, "Steps of the wall clock that were noticed.");
  add("storage_errors_total", stats.storage_errors, "Failed attempts to write to the store.");

  const std::string_view name = "commit_duration_seconds";
  text += heading(name, "histogram", "Time taken to make a batch of changes durable.");
  for (std::size_t i = 0; i < std::min(commit_bounds.size(), stats.commits_within.size()); ++i) {
    text += format("nodelock_{}_bucket{{le=\"{}\"}} {}\n", name, seconds(commit_bounds.at(i)),
                   stats.commits_within[i]);
  }
  return text + format(
                    "nodelock_{0}_bucket{{le=\"+Inf\"}} {1}\nnodelock_{0}_sum "
                    "{2}\nnodelock_{0}_count {1}\n",
                    name, stats.commits, seconds(Micros{stats.commit_us}));
}

}  // namespace

int metrics(Invocation& call) {
  call.parse();
  const Reply reply = call.client().call(GetStats{});
  call.show(reply, prometheus_text(reply.get<Stats>()));
  return 0;
}

}  // namespace nodelock::cli
