#include "agent/core/tally.h"

namespace nodelock::core {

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
