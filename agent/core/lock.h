// One lock's record: plain data, and all that a decision about that lock depends on.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "protocol/base/messages.h"

namespace nodelock::core {

struct LockClock {};
/// The time that deadlines are kept in: UTC, less every step of the wall clock. It only advances.
using Instant = std::chrono::time_point<LockClock, Micros>;
constexpr Instant never = Instant::max();

/// Names one request for as long as it may be answered or withdrawn. Never 0.
using Ticket = std::uint64_t;

struct Node {
  std::string id;
  std::string name;
};

/// Whose a hold is. The node is null except in a fleet.
struct Party {
  std::shared_ptr<const Node> node;
  std::uint32_t uid = 0;

  bool operator==(const Party& other) const {
    return uid == other.uid &&
           (node && other.node ? node->id == other.node->id : node == other.node);
  }
};

struct Process {
  std::int32_t pid = 0;  ///< 0 for none
  std::int64_t start_ticks = 0;

  auto operator<=>(const Process&) const = default;
};

struct Caller {
  Party party;
  bool admin = false;
  std::int32_t pid = 0;
};

/// What was asked for, with defaults and policy applied.
struct Terms {
  Party party;
  std::string owner;
  std::string reason;
  Millis ttl{};
  Millis max_hold{};  ///< 0 for none
  Process process;
  std::int32_t slots = 0;
  Mode mode = Mode::exclusive;
  OnExpiry on_expiry = OnExpiry::free;
  bool this_boot = false;
};

struct Hold {
  Terms terms;
  Token token = 0;
  Instant acquired;
  Instant deadline;
  /// The request that was granted, until the holder shows in some other way that it knows.
  Ticket unconfirmed = 0;
  /// During a delayed release: `released` or `revoked`, as it will end.
  std::optional<EventKind> ending;
};

struct Waiter {
  Terms terms;
  Ticket ticket = 0;
  bool admin = false;
  Instant since;
  Instant give_up = never;
  /// Only the agent that has the waiter's connection may grant to it, so that no grant goes to a
  /// node that has vanished. Once its turn has come, that agent has until `claim_by`.
  std::uint64_t agent = 0;
  Instant claim_by = never;
};

/// A `wait`: it takes nothing and holds nobody back.
struct Observer {
  Ticket ticket = 0;
  std::optional<Token> token;
  Instant give_up = never;
};

struct Halt {
  Token token = 0;
  std::string owner;
  EventKind cause = EventKind::expired;
  Instant at;
};

struct Lock {
  std::vector<Hold> holds;  ///< by rising token
  std::vector<Waiter> waiters;
  std::vector<Observer> observers;
  std::shared_ptr<const Halt> halt;

  bool idle() const { return holds.empty() && waiters.empty() && observers.empty() && !halt; }
  const Hold* find(Token token) const;
  /// When time alone next changes this record; `doubt` as in Context.
  Instant due(Micros doubt = {}) const;
};

/// An event, with the time that `ago` is measured from.
struct Change {
  Event event;
  Instant at;
};

constexpr bool ends_hold(EventKind kind) {
  return kind == EventKind::released || kind == EventKind::expired || kind == EventKind::revoked ||
         kind == EventKind::process_exited || kind == EventKind::rebooted;
}

/// Whether `event` ended the hold that a caller with `uid` means by `name` and `which`.
bool is_ending_of(const Event& event, const std::string& name, const Selector& which,
                  std::int64_t uid);
/// The last of `changes` that did.
std::optional<Change> last_ending(std::span<const Change> changes, const std::string& name,
                                  const Selector& which, std::int64_t uid);

}  // namespace nodelock::core
