// The durable copy of the locks. Memory is the authority while the agent runs; this is what it
// starts from.
#pragma once

#include <optional>
#include <span>
#include <string>
#include <vector>

#include "agent/local/store/history.h"
#include "agent/local/store/lock_tables.h"
#include "agent/local/store/reserve.h"
#include "agent/local/store/token_file.h"
#include "protocol/base/limits.h"

namespace nodelock::local {

struct StoreSettings {
  std::string path;
  std::int64_t reserve_mb = limits::default_reserve_mb;
  Token first_token = 1;
  std::size_t max_history = limits::default_max_history;
  // Tests put a faulty disk underneath, and show that a weaker sync would lose data.
  const char* vfs = nullptr;
  std::string synchronous = "2";  ///< FULL
};

/// One transaction. A null `hold` or `halt` deletes the row.
struct Batch {
  struct HoldRow {
    const std::string* name;
    Token token;
    const core::Hold* hold;
  };
  struct HaltRow {
    const std::string* name;
    const core::Halt* halt;
  };
  std::vector<HaltRow> halts;
  std::vector<HoldRow> holds;
  std::span<const core::Change> changes;
  std::optional<Head> head;
};

using LockVisitor = std::function<void(const std::string& name, const core::Lock& lock)>;

class Store {
 public:
  /// Opens the database, or creates it, and reads it all. Throws Failure, and leaves the file as
  /// it was, if another agent has it, or it is damaged or from a newer version.
  Store(StoreSettings settings, const LockSource& lock_named);

  const std::optional<Head>& stored_head() const { return head_; }
  HistoryLog& history() { return history_; }

  /// Needed before the first commit, and after a failed one, which it may bring back. Throws
  /// Failure.
  void prepare();
  /// Returns once the batch is on disk. If it throws Failure, the batch may be there or not.
  /// When the disk is full, old history is deleted to make room.
  void commit(const Batch& batch);
  /// Returns whether so little room is left that it should be kept for admins.
  bool low_space();
  /// Returns why the files have to be rebuilt before the next commit, if they do.
  std::optional<std::string> needs_rebuild() const;
  /// Replaces the files with a database that has the locks which `each_lock` shows, and no history.
  /// Throws Failure.
  void rebuild(const Head& head, const std::function<void(const LockVisitor&)>& each_lock);
  std::optional<core::Instant> oldest_grant() { return tables_.read_oldest_grant(); }
  bool has_reserve() const { return reserve_->complete(); }
  /// Leaves everything in the database file. Throws Failure.
  void close();

 private:
  void load(const LockSource& lock_named, const TokenFile::Numbers& noted);
  void load_history();
  void create_tables();
  void configure();
  /// Returns false if there is no room; nothing was written then.
  bool try_commit(const Batch& batch, bool with_history, bool purge_now);

  StoreSettings settings_;
  Fd instance_lock_;
  TokenFile token_file_;
  std::optional<Reserve> reserve_;
  Database database_;
  LockTables tables_{database_};
  HistoryLog history_;
  std::optional<std::string> damage_;  ///< to the file, but not to the locks in memory
  std::optional<Head> head_;
  bool used_ = false;
  std::int64_t room_ = 0;  ///< a lower bound for the unused bytes in the file
};

}  // namespace nodelock::local
