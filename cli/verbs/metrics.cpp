#include <map>

#include "cli/common/prometheus.h"
#include "cli/verbs/verbs.h"

namespace nodelock::cli {
namespace {

std::string prometheus_text(Prometheus out, const Stats& stats) {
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

  if (stats.store_bytes)
    out.metric("etcd_size_bytes", "The size of etcd's database, which counts against its quota.")
        .sample(*stats.store_bytes);
  if (stats.store_quota_bytes)
    out.metric("etcd_quota_bytes", "The size at which etcd refuses changes.")
        .sample(*stats.store_quota_bytes);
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

struct LockFigures {
  std::int64_t holders = 0;
  std::int64_t waiters = 0;
  Millis oldest{};
  bool halted = false;
};

/// Every name is a series for Prometheus to keep, so there is a limit.
constexpr std::size_t most_locks = 1000;

/// Stops once it has more than `most_locks`.
std::map<std::string, LockFigures> figures_of(Client& client, const std::string& prefix) {
  std::map<std::string, LockFigures> locks;
  client.each_page(List{prefix}, [&](const HoldPage& page, const Reply&) {
    for (const HoldInfo& hold : page.holds) {
      LockFigures& lock = locks[hold.name];
      ++lock.holders;
      lock.waiters = hold.waiting.value_or(0);
      lock.oldest =
          std::max(lock.oldest, to_millis(hold.deadline - hold.remaining - hold.acquired));
    }
    for (const HaltInfo& halt : page.halted) locks[halt.name].halted = true;
    return locks.size() <= most_locks;
  });
  return locks;
}

std::string prometheus_text(Prometheus out, std::map<std::string, LockFigures> locks) {
  out.metric("lock_series_truncated", "1 if more locks have the prefix than are shown.")
      .sample(locks.size() > most_locks ? 1 : 0);
  while (locks.size() > most_locks) locks.erase(std::prev(locks.end()));
  out.metric("lock_holders", "Live holds on the lock.");
  for (const auto& [name, lock] : locks) out.sample(lock.holders, {{"name", name}});
  out.metric("lock_waiters", "Requests in the lock's queue.");
  for (const auto& [name, lock] : locks) out.sample(lock.waiters, {{"name", name}});
  out.metric("lock_oldest_hold_age_seconds", "Time since the lock's oldest live hold was granted.");
  for (const auto& [name, lock] : locks) out.seconds(lock.oldest, {{"name", name}});
  out.metric("lock_halted", "1 if the lock needs a person to resume it.");
  for (const auto& [name, lock] : locks) out.sample(lock.halted ? 1 : 0, {{"name", name}});
  return out.text();
}

}  // namespace

int metrics(Invocation& call) {
  std::optional<std::string> prefix;
  call.options().text("--locks", "PREFIX", prefix,
                      "Add series for each lock whose name starts with this");
  call.parse();
  if (prefix && call.json())
    throw Failure(Code::invalid, "--locks is for Prometheus; for JSON, use 'nodelock list --json'");
  const Reply reply = call.client().call(GetStats{});
  const auto stats = reply.get<Stats>();
  const bool is_fleet = stats.fleet.value_or(call.is_for_fleet());
  const Prometheus out(is_fleet ? Prometheus::Labels{{"agent", "fleet"}} : Prometheus::Labels{});
  std::string text = prometheus_text(out, stats);
  if (prefix) text += prometheus_text(out, figures_of(call.client(), *prefix));
  call.show(reply, text);
  return 0;
}

}  // namespace nodelock::cli
