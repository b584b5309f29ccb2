// The locks in memory, by name and by when they are next due.
#pragma once

#include <map>
#include <set>
#include <string>
#include <vector>

#include "agent/core/lock.h"

namespace nodelock::local {

class Table {
 public:
  struct Entry {
    core::Lock lock;
    core::Instant due = core::never;
    std::uint64_t serial = 0;  ///< orders equal deadlines by age, which is how their rows lie too
    bool edited = false;
    bool urgent = false;  ///< an admin waits for it
  };
  using Map = std::map<std::string, Entry, std::less<>>;

  /// Changes made through this need reindex().
  Map& all() { return locks_; }
  Map::iterator find_or_add(std::string_view name);
  /// Brings the timers up to date for one lock, and removes it if it is idle.
  void reindex(Map::iterator entry);

  /// The record, to be changed in this turn. It stays where it is until accept().
  core::Lock& edit(Map::iterator entry);
  /// Ends the turn.
  void accept();

  /// As of the last accept().
  core::Instant next_due() const;
  /// Those that an admin waits for come first.
  std::vector<Map::iterator> due_by(core::Instant now, std::size_t most) const;

 private:
  using Timer = std::pair<core::Instant, Map::iterator>;
  struct Earlier {
    bool operator()(const Timer& a, const Timer& b) const {
      return a.first != b.first ? a.first < b.first
                                : a.second->second.serial < b.second->second.serial;
    }
  };

  Map locks_;
  std::uint64_t last_serial_ = 0;
  std::set<Timer, Earlier> urgent_timers_;
  std::set<Timer, Earlier> timers_;
  std::vector<Map::iterator> edits_;
};

}  // namespace nodelock::local
