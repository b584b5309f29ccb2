// One lock's rounds of read, decide and swap.
//
//            ┌────────── the swap was lost, and brought a new snapshot ──────────┐
//            ▼                                                                   │
//   idle ─► reading ─► deciding ─► writing ─► idle                               │
//     │                   ▲  │        ├──────────────────────────────────────────┘
//     └─ a watch, or the ─┘  │        └─► verifying ─► idle, if the swap was refused
//        last snapshot       └─► idle, if nothing has to be written
#pragma once

#include "agent/fleet/store/store.h"
#include "protocol/base/back_off.h"

namespace nodelock::fleet {

/// A swap, and what is to be done once it has been stored.
struct Write {
  store::Swap swap;
  RecordUpdate update;
  std::set<core::Ticket> withdrawn;
  std::uint64_t number = 0;  ///< of its WriteId; 0 if it leaves the record alone
  BootTime began;
};

class Round {
 public:
  enum class State : std::uint8_t {
    idle,
    reading,
    deciding,  ///< it has a snapshot, and its owner has yet to decide on it
    writing,
    verifying,  ///< a swap was refused, and a read is to show whether it was stored all the same
  };

  /// What a reply has brought about.
  struct News {
    enum class Kind : std::uint8_t {
      none,
      loaded,    ///< there is a new snapshot to decide on
      stored,    ///< the store has `write`
      found,     ///< like `stored`, but it was learnt from a later snapshot
      in_doubt,  ///< like `loaded`, but an earlier copy of `write` may have been stored
      refused,   ///< the store does not have `write`, and will not take it
      failed,    ///< the lock cannot be read
    };
    Kind kind = Kind::none;
    Write write;
    std::vector<std::string> places;
    Error error;
  };

  Round(std::string name, std::uint64_t agent) : name_(std::move(name)), agent_(agent) {}

  State state() const { return state_; }
  const Snapshot& snapshot() const { return snapshot_; }
  const Write* write() const { return write_ ? &*write_ : nullptr; }
  /// Returns since when the store has been waited for, if it is being waited for.
  std::optional<BootTime> stalled_since() const { return stalled_since_; }
  /// How many swaps in a row have lost their token to other grants.
  int token_losses() const { return token_losses_; }

  // These begin a state.
  void read(BootTime now);
  void decide(BootTime now);
  void swap(Write write);
  void finish();
  /// Forgets everything. The caller has to break off the open call.
  void reset() { *this = Round(name_, agent_); }

  /// Takes a later record from a watch. Returns whether it was later. Throws Failure if it is
  /// damaged.
  bool learn(const StoredLock& change);
  void forget_queue() { snapshot_.queue.reset(); }
  void forget_place() { snapshot_.place.reset(); }

  /// Returns the call to make now, if one is due.
  std::optional<store::Call> next_call(const store::Parts& parts, BootTime now);
  /// Returns when the next call is due.
  BootTime wake_at() const;
  News handle(const store::Reply& reply, BootTime now);

 private:
  void enter(State state, BootTime now);
  bool has_call_to_make() const;
  News on_stored(const store::Reply& reply);
  News after_lost_swap(BootTime now);

  std::string name_;
  std::uint64_t agent_;
  State state_ = State::idle;
  Snapshot snapshot_;
  std::optional<Write> write_;
  Error refusal_;
  bool call_is_open_ = false;
  BackOff back_off_{1s};
  std::optional<BootTime> stalled_since_;
  int token_losses_ = 0;
};

}  // namespace nodelock::fleet
