// The rows of the history table. A row holds several events of one commit, as one msgpack array
// each, and is keyed by the last one's seq. A row for each event would double SQLite's work.
#pragma once

#include <functional>
#include <span>

#include "agent/core/lock.h"
#include "agent/local/store/database.h"

namespace nodelock::local {

constexpr bool belongs_in_history(const Event& event) { return event.kind != EventKind::renewed; }

/// Writes those that belong in history.
void write_changes(Database& database, std::span<const core::Change> changes);
/// Calls `visit` for the events from seq `first` to `last`, in order.
void read_changes(Database& database, std::int64_t first, std::int64_t last,
                  const std::function<void(const core::Change&)>& visit);
/// Deletes the rows that end from seq `first` to `last`.
void delete_changes(Database& database, std::int64_t first, std::int64_t last);

}  // namespace nodelock::local
