#include "agent/local/store/store.h"

#include <sqlite3.h>

#include "agent/local/store/history_rows.h"
#include "protocol/base/text.h"
#include "protocol/os/system.h"

namespace nodelock::local {
namespace {

constexpr std::int64_t admin_room_bytes = 512 << 10;

/// A file of its own, since closing any descriptor of the database drops SQLite's lock on it.
Fd lock_instance(const std::string& path) {
  make_parent_folders(path);
  Fd lock = lock_file(path + ".lock");
  if (!lock)
    throw Failure(Code::conflict, format("another agent is already using the database {}", path));
  return lock;
}

/// Absolute, so that SQLite takes no name for ":memory:", and resolved, as it names the WAL.
StoreSettings with_real_path(StoreSettings settings) {
  settings.path = real_path(settings.path);
  return settings;
}

}  // namespace

Store::Store(StoreSettings settings, const LockSource& lock_named)
    : settings_(with_real_path(std::move(settings))),
      instance_lock_(lock_instance(settings_.path)),
      reserve_(settings_.path, settings_.reserve_mb << 20),
      history_(database_, settings_.max_history) {
  const std::string& path = settings_.path;
  const std::string start_afresh = format(
      "move it and {}-wal away, and start with --first-token above every token granted so far; "
      "all holds are then forgotten",
      path);
  try {
    load(lock_named);
  } catch (const SqlFailure& failure) {
    if (failure.status() == SQLITE_BUSY) {
      throw Failure(Code::conflict, format("another program is using the database {}", path));
    }
    if (failure.status() != SQLITE_CORRUPT && failure.status() != SQLITE_NOTADB &&
        failure.status() != SQLITE_ERROR) {
      throw Failure(Code::storage, format("cannot open the database {}: {}", path, failure.what()));
    }
    throw Failure(Code::storage,
                  format("the database {} is corrupt ({}), and was left untouched. To recover, {}",
                         path, failure.what(), start_afresh));
  } catch (const Failure& newer) {
    throw Failure(
        Code::storage,
        format(
            "the database {} was left untouched: {}. To recover, install that version again; or {}",
            path, newer.what(), start_afresh));
  }
}

void Store::load(const LockSource& lock_named) {
  if (reserve_.emptied()) throw SqlFailure(SQLITE_CORRUPT, "the file is empty");
  database_.open(settings_.path, settings_.vfs);
  if (check_schema(database_)) {
    database_.script(format("PRAGMA page_size = {}", page_bytes));
    configure();
    create_schema(database_);
  }
  head_ = read_head(database_);
  read_locks(database_, [&](std::string_view name) -> core::Lock& {
    if (!head_) throw SqlFailure(SQLITE_CORRUPT, "it has holds but no anchor");
    return lock_named(name);
  });
  history_.load();
}

void Store::configure() {
  database_.set_pragma("synchronous", settings_.synchronous);
  database_.set_pragma("journal_mode", "wal");
  database_.set_pragma("secure_delete", "0");
  database_.set_pragma("temp_store", "2");  // in memory: nothing may need new disk space
  database_.set_pragma("wal_autocheckpoint", std::to_string(wal_reserve_bytes / 3 / page_bytes));
}

void Store::prepare() {
  // After a failed sync, a connection's idea of the file cannot be trusted.
  if (std::exchange(used_, true)) database_.open(settings_.path, settings_.vfs);
  configure();
  reserve_.claim(database_);
  database_.rewrite_wal();
  database_.checkpoint();
  reserve_.claim(database_);
  delete_changes(database_, history_.last_seq() + 1, INT64_MAX);
  database_.gather_wal_writes();
}

void Store::commit(const Batch& batch) {
  while (!try_commit(batch, true, false)) {
    if (reserve_.grow(database_)) continue;
    was_full_ = true;
    if (history_.give_way() && try_commit({}, false, true)) continue;
    if (try_commit(batch, false, false)) return;
    throw Failure(Code::storage, "the disk is full, and the reserve is used up");
  }
}

bool Store::try_commit(const Batch& batch, bool with_history, bool purge_now) {
  std::size_t purged = 0;
  bool committing = false;
  try {
    database_.run("BEGIN");
    purged = history_.purge(purge_now);
    for (const auto& row : batch.halts) write_halt(database_, *row.name, row.halt);
    for (const auto& row : batch.holds) write_hold(database_, *row.name, row.token, row.hold);
    if (with_history) write_changes(database_, batch.changes);
    if (batch.head) write_head(database_, *batch.head);
    committing = true;
    database_.run("COMMIT");
  } catch (const SqlFailure& failure) {
    database_.roll_back();
    if (failure.status() == SQLITE_FULL && !committing) return false;
    throw;
  }
  history_.purged(purged);
  for (const core::Change& change : batch.changes) {
    if (with_history && belongs_in_history(change.event)) history_.add(change.event);
  }
  return true;
}

bool Store::cramped() {
  if (!was_full_ || history_.bytes() >= admin_room_bytes) return false;
  try {
    const auto pages = [&](const char* pragma) {
      return parse_number(database_.script(pragma)).value_or(0);
    };
    const std::int64_t unused = pages("PRAGMA freelist_count") + pages("PRAGMA max_page_count") -
                                pages("PRAGMA page_count");
    if (unused * page_bytes >= admin_room_bytes) return false;
    was_full_ = !reserve_.grow(database_);
  } catch (const Failure&) {
    return true;
  }
  return was_full_;
}

void Store::close() {
  database_.checkpoint();
  database_.close();
  reserve_.blank_wal();
}

}  // namespace nodelock::local
