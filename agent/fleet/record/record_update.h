// The next version of one lock's record and queue: the shared rules, run on what was last read.
#pragma once

#include <optional>
#include <set>
#include <string>
#include <vector>

#include "agent/core/decision.h"
#include "agent/fleet/record/record.h"
#include "agent/fleet/time/agreement.h"
#include "agent/fleet/time/fleet_time.h"
#include "protocol/base/limits.h"

namespace nodelock::fleet {

/// A record keeps this many write_ids, so that its size does not follow the number of
/// writers.
constexpr std::size_t most_write_ids = 6;

/// What is the same for all of an agent's locks.
struct Identity {
  const core::Rules& rules;
  std::shared_ptr<const core::Node> node;
  Millis keep_ended{};
  std::size_t record_bytes = limits::fleet_record_bytes;
};

/// Names one version of a record. Only its store knows what it means; "" stands for no record.
using Version = std::string;
/// Orders what one agent has heard from its store. 0 is before everything.
using Sequence = std::int64_t;

/// Where one waiter stands in the queue. Of two keys, the greater one is ahead.
struct Place {
  std::string key;
  Sequence as_of = 0;
  std::int64_t ahead = 0;
  std::string predecessor;
};

/// The length of a lock's queue, and perhaps its first waiters.
struct QueueView {
  struct Entry {
    std::string key;
    std::string value;  ///< empty if only the length was asked for
  };
  std::vector<Entry> entries;
  std::int64_t count = 0;

  Entry first() const { return entries.empty() ? Entry{} : entries.front(); }
};

/// What a store has for a lock. The optional parts are read only when they are needed.
struct StoredLock {
  std::string bytes;
  Version version;
  Sequence written = 0;  ///< when the record was last written
  Sequence as_of = 0;    ///< 0 if nothing is known

  std::optional<QueueView> queue;
  std::optional<Place> place;  ///< of this agent's first waiter
};

struct Snapshot : StoredLock {
  Record record;
};

/// A request that has not been answered.
struct Asked {
  core::Ticket ticket = 0;
  core::Caller caller;
  Request request;
  BootTime arrived;
  std::string key;  ///< in the queue, if it is there

  /// Returns when it stops waiting for the lock.
  BootTime gives_up() const;
};

/// What is known about other agents that have this node's id.
enum class DuplicateAgent : std::uint8_t { unknown, none, alive };

struct UpdateInput {
  const std::string& name;
  const Snapshot& snapshot;
  const Identity& self;
  FleetTime time;
  BootTime now;
  Token next_token = 1;
  std::vector<const Asked*> requests;
  std::set<core::Ticket> withdrawn;
  std::function<DuplicateAgent(const Asked&)> duplicate;
};

struct RecordUpdate {
  Record record;
  bool changed = false;  ///< the record must be written before any of the outcome is shown
  std::vector<core::Answer> answers;
  std::vector<core::Change> changes;
  Token next_token = 0;

  bool grants_to_head = false;      ///< so no older waiter may be in the queue
  bool grants_to_newcomer = false;  ///< so the queue must be empty
  std::vector<std::pair<core::Ticket, core::Waiter>> newcomers;  ///< that have to queue
  std::optional<core::Ticket> needs_duplicate_check;  ///< if a request does, the rest is of no use

  bool has_room = false;       ///< some waiter might be served now
  bool head_has_turn = false;  ///< the first waiter in the snapshot should be
  /// When time alone changes the record.
  core::Instant due = core::never;
  /// When this node should look again, so that what it has left in the record does not stay for
  /// ever.
  core::Instant tidy_at = core::never;
};

/// Applies the time, the withdrawals, and each request.
RecordUpdate update_record(const UpdateInput& input);

}  // namespace nodelock::fleet
