// When to look at locks that nobody may ever ask about again, so that their records go.
//
// Each agent looks after what its own node has left behind. One sweep through all the locks after
// its start, and one a day, find what an earlier run or a vanished node has left.
#pragma once

#include <map>
#include <optional>
#include <set>
#include <string>

#include "protocol/base/time.h"

namespace nodelock::fleet {

class Tidier {
 public:
  Tidier(Millis keep_ended, std::uint64_t seed) : keep_ended_(keep_ended), seed_(seed) {}

  /// Replaces the time for `name`. BootTime::max() means that no look is needed.
  void plan(const std::string& name, BootTime at);
  /// Returns a lock whose time has come.
  std::optional<std::string> take_due(BootTime now);
  BootTime next_due() const { return by_time_.empty() ? BootTime::max() : by_time_.begin()->first; }

  /// Returns whether a sweep is to begin now.
  bool take_sweep(BootTime now);
  BootTime next_sweep() const { return sweep_at_.value_or(BootTime::max()); }

 private:
  Millis keep_ended_;
  std::uint64_t seed_;
  std::optional<BootTime> sweep_at_;
  std::map<std::string, BootTime> by_name_;
  std::set<std::pair<BootTime, std::string>> by_time_;
};

}  // namespace nodelock::fleet
