// Work that is shared out between users: a lane for each uid, and the lanes take turns.
#pragma once

#include <deque>
#include <map>
#include <optional>

#include "agent/core/lock.h"

namespace nodelock::core {

/// Admins take turns only among themselves, so that no number of other users can delay them.
template <class T>
class FairQueue {
 public:
  bool empty() const { return users_.lanes.empty() && admins_.lanes.empty(); }

  void push(const Caller& caller, T item) { lane_of(caller).push_back(std::move(item)); }
  void push_front(const Caller& caller, T item) { lane_of(caller).push_front(std::move(item)); }

  /// The first item of the next lane among the admins, or among the others.
  std::optional<T> pop(bool admin) {
    Side& side = admin ? admins_ : users_;
    if (side.lanes.empty()) return std::nullopt;
    auto lane = side.lanes.upper_bound(side.last);
    if (lane == side.lanes.end()) lane = side.lanes.begin();
    side.last = lane->first;
    T item = std::move(lane->second.front());
    lane->second.pop_front();
    if (lane->second.empty()) side.lanes.erase(lane);
    return item;
  }

 private:
  struct Side {
    std::map<std::uint32_t, std::deque<T>> lanes;
    std::uint32_t last = 0;
  };

  std::deque<T>& lane_of(const Caller& caller) {
    return (caller.admin ? admins_ : users_).lanes[caller.party.uid];
  }

  Side admins_;
  Side users_;
};

}  // namespace nodelock::core
