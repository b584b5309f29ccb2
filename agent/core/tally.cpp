#include "agent/core/tally.h"

namespace nodelock::core {

void add_gauges(Stats& stats, const View& view) {
  for (const Hold& hold : view.lock.holds) {
    if (hold.deadline <= view.moment.now) continue;
    ++stats.holds;
    stats.oldest_hold = std::max(stats.oldest_hold, to_millis(view.moment.now - hold.acquired));
  }
  stats.waiters += std::ssize(view.lock.waiters);
  if (view.lock.halt) ++stats.halted;
}

void count(Stats& stats, EventKind kind) {
  if (kind == EventKind::acquired) ++stats.grants;
  if (kind == EventKind::released) ++stats.releases;
  if (kind == EventKind::expired) ++stats.expiries;
  if (kind == EventKind::revoked) ++stats.revocations;
}

void count_commit(Stats& stats, Micros took) {
  ++stats.commits;
  stats.commit_us += took.count();
  stats.commits_within.resize(commit_bounds.size());
  for (std::size_t i = 0; i < commit_bounds.size(); ++i) {
    if (took <= commit_bounds.at(i)) ++stats.commits_within[i];
  }
}

}  // namespace nodelock::core
