// The two watches of one lock: on its record, and on the place before this agent's first waiter.
// A watch only saves reads. It can fall silent, so nothing depends on it alone.
#pragma once

#include <utility>

#include "agent/fleet/store/store.h"
#include "protocol/base/back_off.h"

namespace nodelock::fleet {

class Watches {
 public:
  explicit Watches(std::string name) : name_(std::move(name)) {}

  /// Returns the calls that open and close watches. An empty `predecessor` means none.
  std::vector<store::Outbound> keep(bool record, const std::string& predecessor, BootTime now);
  /// Returns when keep() may open a watch again, if it is backing off.
  BootTime wake_at(BootTime now) const;
  void handle(store::Channel::Kind kind, const store::Reply& reply, BootTime now);

  /// Returns whether a watch has ended since the last call. A read then shows if the store is away.
  bool take_failure() { return std::exchange(failed_, false); }
  /// Returns the latest record that the watch has brought since the last call.
  std::optional<StoredLock> take_change() { return std::exchange(change_, std::nullopt); }
  /// Returns whether a watch has begun after `snapshot` was taken, or has seen the predecessor go.
  bool have_missed(const Snapshot& snapshot) const;

 private:
  struct Watch {
    std::optional<std::string> subject;  ///< set while it is open
    Sequence news_up_to = 0;             ///< an older snapshot may lack something
  };

  void keep_one(store::Channel::Kind kind, const std::optional<std::string>& subject, BootTime now,
                std::vector<store::Outbound>& calls);
  Watch& watch_of(store::Channel::Kind kind);

  std::string name_;
  Watch record_;
  Watch place_;
  std::optional<StoredLock> change_;
  bool failed_ = false;
  BackOff back_off_{2s};
};

}  // namespace nodelock::fleet
