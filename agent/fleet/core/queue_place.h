// This agent's part in one lock's queue: the places that it has to remove, and when it looks again.
//
// Waiters never write the record, and only a waiter's own agent grants to it. So a waiter looks now
// and then for a head that does not claim its turn, and removes that head.
#pragma once

#include "agent/fleet/store/store.h"

namespace nodelock::fleet {

class QueuePlace {
 public:
  /// `key` has to leave the queue.
  void leave(const std::string& key) { leaving_.insert(key); }
  void has_left(const std::string& key) { leaving_.erase(key); }
  const std::set<std::string>& leaving() const { return leaving_; }

  /// Returns whether the next read is to show the head of the queue.
  bool wants_head() const { return wants_head_; }
  bool is_timing_the_head() const { return stalled_head_.has_value(); }
  void stop_timing_the_head();

  /// Takes in a decision on `snapshot`. The next read is due within `longest_wait`.
  void review(const Snapshot& snapshot, const RecordUpdate& update, Micros longest_wait,
              BootTime now);
  BootTime read_at() const { return read_at_; }
  void read_by(BootTime time) { read_at_ = std::min(read_at_, time); }
  void has_read() { read_at_ = BootTime::max(); }

 private:
  /// A head of the queue whose turn has come, and which has not taken it yet.
  struct StalledHead {
    std::string key;
    BootTime since;
  };

  std::set<std::string> leaving_;
  std::optional<StalledHead> stalled_head_;
  bool wants_head_ = false;
  BootTime read_at_ = BootTime::max();
};

inline bool is_head(const Snapshot& snapshot) {
  return snapshot.place && snapshot.place->ahead == 0;
}

}  // namespace nodelock::fleet
