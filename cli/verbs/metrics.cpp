#include "cli/common/prometheus.h"
#include "cli/verbs/verbs.h"

namespace nodelock::cli {
namespace {

std::string prometheus_text(const Stats& stats) {
  Prometheus out;
  out.metric("holds", "Live holds.").sample(stats.holds);
  out.metric("waiters", "Requests in the queue of a lock.").sample(stats.waiters);
  out.metric("oldest_hold_age_seconds", "Time since the oldest live hold was granted.")
      .seconds(stats.oldest_hold);
  out.metric("halted_locks", "Locks that need a person to resume them.").sample(stats.halted);
  out.metric("connections", "Open client connections.").sample(stats.connections);
  out.metric("grants_total", "Holds granted.").sample(stats.grants);
  out.metric("releases_total", "Holds ended by their holders.").sample(stats.releases);
  out.metric("expiries_total", "Holds that reached their deadline.").sample(stats.expiries);
  out.metric("revocations_total", "Holds ended by force, or taken back undelivered.")
      .sample(stats.revocations);
  out.metric("clock_steps_total", "Steps of the wall clock that were noticed.")
      .sample(stats.clock_steps);
  out.metric("storage_errors_total", "Failed attempts to write to the store.")
      .sample(stats.storage_errors);

  out.metric("commit_duration_seconds", "Time taken to make a batch of changes durable.",
             "histogram");
  for (std::size_t i = 0; i < std::min(commit_bounds.size(), stats.commits_within.size()); ++i) {
    out.sample(stats.commits_within[i], {{"le", in_seconds(commit_bounds.at(i))}}, "_bucket");
  }
  out.sample(stats.commits, {{"le", "+Inf"}}, "_bucket");
  out.seconds(Micros{stats.commit_us}, {}, "_sum");
  out.sample(stats.commits, {}, "_count");
  return out.text();
}

}  // namespace

int metrics(Invocation& call) {
  call.parse();
  const Reply reply = call.client().call(GetStats{});
  call.show(reply, prometheus_text(reply.get<Stats>()));
  return 0;
}

}  // namespace nodelock::cli
