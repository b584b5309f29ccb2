// Keeps the store equal to the table, and knows when it is not.
//
// After a failed commit the store is out of service. What must go on without it (expiry, a
// process's exit) gathers in a backlog. A repair writes that, and rewrites every row of the failed
// commit from memory, which takes back any grant that reached the disk after all.
#pragma once

#include <optional>
#include <set>
#include <span>
#include <string>
#include <vector>

#include "agent/local/store/store.h"
#include "agent/local/table.h"
#include "protocol/program/log.h"

namespace nodelock::local {

class StoreWriter {
 public:
  /// Fills `table` from the store. It starts out of service, until the first repair().
  StoreWriter(StoreSettings settings, Table& table, Logger log);

  /// Returns the loaded locks, oldest first; it can be called only once. That is their order in
  /// memory, so visiting them is much faster than by name.
  std::vector<Table::Map::iterator> take_loaded() { return std::move(loaded_); }

  Store& store() { return store_; }
  /// Returns why the store is out of service, if it is.
  const std::optional<Error>& fault() const { return fault_; }
  std::int64_t failures() const { return failures_; }

  /// Writes the rows that `changes` touch, as the table has them. Returns false if that failed.
  bool commit(std::span<const core::Change> changes, const Head& head);
  /// For changes that were made while out of service.
  void defer(std::span<const core::Change> changes);
  /// Before the first repair: writes the backlog once it is large, to free its memory.
  void write_ahead();
  /// Tries to get back into service. The table must have no unaccepted edits.
  void repair(const Head& head);

  /// Never throws. An event that cannot be read counts as unknown.
  std::optional<core::Change> ending(const std::string& name, const Selector& which,
                                     std::int64_t uid);
  std::optional<core::Instant> oldest_grant();
  Result page(const History& request);

 private:
  const core::Lock* find(const std::string& name) const;
  Batch::HoldRow hold_row(const std::string& name, Token token) const;
  Batch::HaltRow halt_row(const std::string& name) const;
  bool rebuild_if_needed(const Head& head);
  void mark_stale(std::span<const core::Change> changes);
  void write_backlog(const std::optional<Head>& head);
  void fail(const Failure& failure);

  Table& table_;
  Logger log_;
  std::vector<Table::Map::iterator> loaded_;
  Store store_;
  std::optional<Error> fault_ = Error{};
  std::int64_t failures_ = 0;
  bool reported_ = false;
  bool prepared_ = false;  ///< by write_ahead()
  std::set<std::pair<Token, std::string>> stale_holds_;
  std::set<std::string> stale_halts_;
  std::vector<core::Change> backlog_;
};

}  // namespace nodelock::local
