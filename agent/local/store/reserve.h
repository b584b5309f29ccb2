// The disk space behind the database and its WAL, claimed before it is needed.
//
// SQLite may use only pages that are allocated already. So a full disk shows as SQLITE_FULL in a
// transaction, which can be answered, and never as a checkpoint that cannot finish.
#pragma once

#include <cstdint>
#include <string>

#include "agent/local/store/database.h"
#include "protocol/os/fd.h"

namespace nodelock::local {

class Reserve {
 public:
  /// Creates the database file if there is none. Must outlive every connection to it: closing any
  /// descriptor of the file would drop SQLite's lock.
  Reserve(const std::string& path, std::int64_t bytes);

  /// Returns whether the file has lost all its content. SQLite would take that for a new database.
  bool emptied() const;
  /// Returns whether the file is too short for a database. SQLite would take one byte for a new
  /// database.
  bool cut_short() const;
  /// Returns whether the files that were claimed are no longer at their paths.
  bool is_lost() const;
  /// Allocates what is missing, as far as the disk allows, and keeps `database` within it.
  void claim(Database& database);
  /// Returns whether the last claim got all that was asked for.
  bool complete() const { return complete_; }
  /// Adds a step beyond the reserve. Returns false if the disk has no room. Throws Failure if it
  /// fails.
  bool grow(Database& database);
  /// After a checkpoint and closing: leaves the WAL's space but none of its content, so that the
  /// database file alone is the whole state.
  void blank_wal() const;

 private:
  std::int64_t size() const;
  void shrink_to(std::int64_t bytes) const;
  void confine(Database& database, std::int64_t bytes);

  std::string path_;
  std::string wal_path_;
  std::int64_t bytes_;
  Fd file_;
  Fd wal_;
  std::uint64_t inode_ = 0;
  std::uint64_t wal_inode_ = 0;
  std::int64_t allocated_ = 0;
  bool complete_ = false;
};

/// The WAL is checkpointed at a third of its reserve, which leaves room for the largest commit.
constexpr std::int64_t wal_reserve_bytes = 6 << 20;

}  // namespace nodelock::local
