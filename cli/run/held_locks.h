// The holds of one `nodelock run`. Each has a connection and a renewer of its own.
#pragma once

#include <list>
#include <vector>

#include "cli/run/core/stop_schedule.h"
#include "cli/run/locked_file.h"
#include "protocol/client/hold_renewer.h"

namespace nodelock::cli {

struct HeldLock {
  /// Takes over the connection of `asker`. `owns` is false for an ancestor's hold.
  HeldLock(Client& asker, const HoldInfo& hold, BootTime sent, bool owns);

  const HoldInfo& hold() const { return renewer.hold(); }
  HoldState state() const { return state_of(renewer.lost()); }

  Client client;
  HoldRenewer renewer;
  bool is_own;
};

class HeldLocks {
 public:
  HeldLock& add(Client& asker, const HoldInfo& hold, BootTime sent, bool is_own) {
    return locks_.emplace_back(asker, hold, sent, is_own);
  }
  void add(LockedFile file) { files_.push_back(std::move(file)); }
  auto begin() { return locks_.begin(); }
  auto end() { return locks_.end(); }
  bool empty() const { return locks_.empty(); }

  /// Returns a hold that is lost, or else the one that ends first.
  const HeldLock& weakest() const;
  /// The command is safe only while all the holds are.
  StopSchedule::HoldSeen seen() const;
  Millis shortest_ttl() const;

  /// Call step() when one of the descriptors is ready, or at wake_at().
  void add_descriptors(std::vector<pollfd>& fds) const;
  BootTime wake_at() const;
  void step();
  /// Asks about every hold at once. The answers are in when known_as_of() has reached `now`.
  void ask_again(BootTime now);
  BootTime known_as_of() const;
  /// After a fork: leaves the connections to the other process.
  void hang_up();

  /// Sends `request` for one hold, and waits no longer than the hold lasts. Returns the refusal, or
  /// `not_held` if the hold had been forced. It first unlocks the files, for the next holder.
  std::optional<Error> release(HeldLock& lock, Release request);
  /// Releases the holds when the command has not been started.
  void give_back();

 private:
  std::list<HeldLock> locks_;
  std::vector<LockedFile> files_;
};

}  // namespace nodelock::cli
