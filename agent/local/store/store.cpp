#include "agent/local/store/store.h"

#include <sqlite3.h>

#include <cerrno>

#include "agent/local/store/files.h"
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

/// Returns an absolute path without links. SQLite then cannot mistake it for ":memory:", and names
/// the WAL after it.
StoreSettings with_real_path(StoreSettings settings) {
  settings.path = real_path(settings.path);
  return settings;
}

}  // namespace

Store::Store(StoreSettings settings, const LockSource& lock_named)
    : settings_(with_real_path(std::move(settings))),
      instance_lock_(lock_instance(settings_.path)),
      token_file_(settings_.path),
      history_(database_, settings_.max_history) {
  const std::string& path = settings_.path;
  const TokenFile::Numbers noted = token_file_.read();
  const Token highest = noted.next_token;
  // A --first-token above every granted token shows that the admin accepts the loss.
  const bool overruled = settings_.first_token > 1 && settings_.first_token >= highest;
  const std::string start_afresh = format(
      "move it and {}-wal away, and start with --first-token above every token granted so far{}; "
      "all holds are then forgotten",
      path, highest > 1 ? format(" (the last was {})", highest - 1) : "");
  const bool missing = access(path.c_str(), F_OK) != 0;
  if (missing && highest > 1 && !overruled) {
    throw Failure(Code::storage, format("the database {} is missing, though tokens up to {} were "
                                        "granted from it. To start afresh, "
                                        "without its holds, give --first-token {} or remove {}",
                                        path, highest - 1, highest, token_file_.path()));
  }
  reserve_.emplace(path, settings_.reserve_mb << 20);
  try {
    load(lock_named, missing || overruled ? TokenFile::Numbers{} : noted);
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

void Store::load(const LockSource& lock_named, const TokenFile::Numbers& noted) {
  if (reserve_->emptied()) throw SqlFailure(SQLITE_CORRUPT, "the file is empty");
  if (reserve_->cut_short() && noted.next_token > 1)
    throw SqlFailure(SQLITE_CORRUPT, "the file is cut short");
  database_.open(settings_.path, settings_.vfs);
  const bool blank = check_schema(database_);
  if (!blank) {
    damage_ = damage_in(database_);
    for (const char* table : {"head", "holds", "halts"}) {
      if (const auto damage = damage_ ? damage_in(database_, table) : std::nullopt)
        throw SqlFailure(SQLITE_CORRUPT, *damage);
    }
    head_ = tables_.read(lock_named);
    if (!database_.is_writable()) damage_ = "its header forbids writing";
  }
  // An agent that seals the database also writes a checksum into the token file.
  const Head head = head_.value_or(Head{});
  if ((noted.checked || !tables_.is_sealed()) &&
      (head.next_token < noted.next_token || head.next_seq < noted.next_seq)) {
    throw SqlFailure(SQLITE_CORRUPT, "it has lost its last changes, probably with its WAL");
  }
  if (blank) create_tables();
  if (!damage_) load_history();
}

void Store::load_history() {
  try {
    history_.load();
  } catch (const SqlFailure& failure) {
    if (failure.status() != SQLITE_CORRUPT) throw;
    damage_ = failure.what();
    history_.clear();
  }
}

std::optional<std::string> Store::needs_rebuild() const {
  if (damage_) return format("the database is damaged ({}), and its history is dropped", *damage_);
  if (reserve_->is_lost()) return "the database or its WAL was removed";
  return std::nullopt;
}

void Store::create_tables() {
  database_.script(format("PRAGMA page_size = {}", page_bytes));
  configure();
  create_schema(database_);
}

// The new database is complete before it gets its name, so a crash leaves no part of one.
void Store::rebuild(const Head& head, const std::function<void(const LockVisitor&)>& each_lock) {
  const std::string& path = settings_.path;
  const std::string new_path = path + "-new";
  instance_lock_.reset();  // its file, and the folder, may be gone too
  instance_lock_ = lock_instance(path);
  unlink(new_path.c_str());
  open_in_place(new_path);
  Database fresh;
  fresh.open(new_path, settings_.vfs);
  fresh.script(format("PRAGMA page_size = {}; PRAGMA journal_mode = off", page_bytes));
  fresh.set_pragma("synchronous", settings_.synchronous);
  create_schema(fresh);
  LockTables tables(fresh);
  tables.begin();
  each_lock([&](const std::string& name, const core::Lock& lock) {
    if (lock.halt) tables.write_halt(name, lock.halt.get());
    for (const core::Hold& hold : lock.holds) tables.write_hold(name, hold.token, &hold);
  });
  tables.seal(head);
  tables.commit();
  fresh.close();

  // A WAL that is still in place may have commits that a crash before the rename must not lose.
  if (!reserve_->is_lost()) database_.checkpoint();
  database_.close();
  history_.clear();
  unlink((path + "-wal").c_str());
  if (!replace_durably(path, new_path)) {
    throw Failure(Code::storage, format("cannot replace {}: {}", path, errno_text(errno)));
  }
  reserve_.emplace(path, settings_.reserve_mb << 20);
  damage_.reset();
  used_ = true;
  tables_.forget();
  prepare();
}

void Store::configure() {
  database_.set_pragma("synchronous", settings_.synchronous);
  database_.set_pragma("journal_mode", "wal");
  open_in_place(settings_.path + "-wal");  // before SQLite first writes to it
  database_.set_pragma("secure_delete", "0");
  database_.set_pragma("temp_store", "2");  // in memory: nothing may need new disk space
  database_.set_pragma("wal_autocheckpoint", std::to_string(wal_reserve_bytes / 3 / page_bytes));
}

void Store::prepare() {
  // After a failed sync, a connection's idea of the file cannot be trusted.
  if (std::exchange(used_, true)) database_.open(settings_.path, settings_.vfs);
  configure();
  reserve_->claim(database_);
  database_.rewrite_wal();
  database_.checkpoint();
  reserve_->claim(database_);
  database_.sync_size();
  delete_changes(database_, history_.last_seq() + 1, INT64_MAX);
  if (version_of(database_) < schema_version) reserve_->grow(database_);  // for the migration
  tables_.prepare();
  token_file_.close();
  room_ = 0;
}

void Store::commit(const Batch& batch) {
  while (!try_commit(batch, true, false)) {
    if (reserve_->grow(database_)) continue;
    if (history_.give_way() && try_commit({}, false, true)) continue;
    if (try_commit(batch, false, false)) return;
    throw Failure(Code::storage, "the disk is full, and the reserve is used up");
  }
}

bool Store::try_commit(const Batch& batch, bool with_history, bool purge_now) {
  std::size_t purged = 0;
  bool committing = false;
  try {
    tables_.begin();
    purged = history_.purge(purge_now);
    for (const auto& row : batch.halts) tables_.write_halt(*row.name, row.halt);
    for (const auto& row : batch.holds) tables_.write_hold(*row.name, row.token, row.hold);
    if (with_history) write_changes(database_, batch.changes);
    tables_.seal(batch.head);
    committing = true;
    tables_.commit();
  } catch (const SqlFailure& failure) {
    database_.roll_back();
    if (failure.status() == SQLITE_FULL && !committing) return false;
    if (failure.status() == SQLITE_CORRUPT) damage_ = failure.what();
    throw;
  }
  if (batch.head) token_file_.write(*batch.head);
  // Each row may split a page. The reserve's growth is noticed at the next look.
  room_ = std::max<std::int64_t>(
      room_ - 2 * page_bytes * (2 + std::ssize(batch.holds) + std::ssize(batch.changes)), 0);
  history_.purged(purged);
  for (const core::Change& change : batch.changes) {
    if (with_history && belongs_in_history(change.event)) history_.add(change.event);
  }
  return true;
}

bool Store::low_space() {
  // Old history is deleted when the disk is full, so its space counts as free.
  if (room_ + static_cast<std::int64_t>(history_.bytes()) >= admin_room_bytes) return false;
  try {
    const auto pages = [&](const char* pragma) {
      return parse_number(database_.script(pragma)).value_or(0);
    };
    room_ = page_bytes * (pages("PRAGMA freelist_count") + pages("PRAGMA max_page_count") -
                          pages("PRAGMA page_count"));
    return room_ + static_cast<std::int64_t>(history_.bytes()) < admin_room_bytes &&
           !reserve_->grow(database_);
  } catch (const Failure&) {
    return true;
  }
}

void Store::close() {
  database_.checkpoint();
  database_.close();
  reserve_->blank_wal();
}

}  // namespace nodelock::local
