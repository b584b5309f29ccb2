#include "agent/local/store/database.h"

#include <sqlite3.h>

#include "protocol/base/text.h"

namespace nodelock::local {
namespace {

void check(sqlite3* connection, int status) {
  if (status == SQLITE_OK || status == SQLITE_ROW || status == SQLITE_DONE) return;
  throw SqlFailure(status, sqlite3_errmsg(connection));
}

}  // namespace

Query::~Query() { sqlite3_reset(statement_); }

bool Query::next() {
  column_ = 0;
  const int status = sqlite3_step(statement_);
  check(sqlite3_db_handle(statement_), status);
  return status == SQLITE_ROW;
}

std::int64_t Query::number() { return sqlite3_column_int64(statement_, column_++); }

std::string_view Query::text() {
  sqlite3_value* value = sqlite3_column_value(statement_, column_++);
  const auto* bytes = static_cast<const char*>(sqlite3_value_blob(value));
  return {bytes, static_cast<std::size_t>(sqlite3_value_bytes(value))};
}

void Query::bind_one(std::int64_t number) { sqlite3_bind_int64(statement_, ++parameter_, number); }

void Query::bind_one(std::string_view text) {
  // A null pointer would bind NULL.
  sqlite3_bind_text(statement_, ++parameter_, text.empty() ? "" : text.data(),
                    static_cast<int>(text.size()), SQLITE_STATIC);
}

void Query::bind_one(Blob blob) {
  sqlite3_bind_blob(statement_, ++parameter_, blob.bytes.data(),
                    static_cast<int>(blob.bytes.size()), SQLITE_STATIC);
}

void Database::Closer::operator()(sqlite3* connection) const { sqlite3_close(connection); }
void Database::Closer::operator()(sqlite3_stmt* statement) const { sqlite3_finalize(statement); }

void Database::open(const std::string& path, const char* vfs) {
  // One thread uses SQLite, so it needs neither mutexes nor its shared count of memory.
  [[maybe_unused]] static const int configured =
      sqlite3_config(SQLITE_CONFIG_SINGLETHREAD) | sqlite3_config(SQLITE_CONFIG_MEMSTATUS, 0);
  close();
  sqlite3* opened = nullptr;
  const int status = sqlite3_open_v2(path.c_str(), &opened, SQLITE_OPEN_READWRITE, vfs);
  connection_.reset(opened);
  check(opened, status);
  // Closing must neither write to a file that was refused, nor delete the reserved WAL.
  check(opened, sqlite3_db_config(opened, SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, 1, nullptr));
  // With one exclusive connection there is no shared memory, and no race to reset the WAL.
  set_pragma("locking_mode", "exclusive");
}

void Database::close() {
  statements_.clear();
  connection_.reset();
}

sqlite3* Database::connection() const {
  if (!connection_) throw SqlFailure(SQLITE_CANTOPEN, "the database is closed");
  return connection_.get();
}

Query Database::query(const char* sql) {
  for (const auto& [known, statement] : statements_) {
    if (known == sql) return Query(statement.get());
  }
  sqlite3_stmt* statement = nullptr;
  check(connection(),
        sqlite3_prepare_v3(connection(), sql, -1, SQLITE_PREPARE_PERSISTENT, &statement, nullptr));
  statements_.emplace_back(sql, statement);
  return Query(statement);
}

std::string Database::script(const std::string& sql) {
  std::string last;
  const auto keep = [](void* target, int, char** columns, char**) {
    *static_cast<std::string*>(target) = columns[0] != nullptr ? columns[0] : "";
    return 0;
  };
  check(connection(), sqlite3_exec(connection(), sql.c_str(), keep, &last, nullptr));
  return last;
}

void Database::set_pragma(std::string_view name, std::string_view value) {
  const std::string now = script(format("PRAGMA {0} = {1}; PRAGMA {0}", name, value));
  if (now != value) throw SqlFailure(SQLITE_ERROR, format("{} is '{}', not {}", name, now, value));
}

void Database::set_chunk_size(int bytes) {
  sqlite3_file_control(connection(), "main", SQLITE_FCNTL_CHUNK_SIZE, &bytes);
}

void Database::sync_size() {
  sqlite3_file* file = nullptr;
  sqlite3_file_control(connection(), "main", SQLITE_FCNTL_FILE_POINTER, static_cast<void*>(&file));
  const int status = file->pMethods->xSync(file, SQLITE_SYNC_NORMAL);
  if (status != SQLITE_OK) throw SqlFailure(SQLITE_IOERR, sqlite3_errstr(status));
}

void Database::checkpoint() {
  check(connection(), sqlite3_wal_checkpoint_v2(connection(), "main", SQLITE_CHECKPOINT_RESTART,
                                                nullptr, nullptr));
}

void Database::rewrite_wal() {
  sqlite3_file* wal = nullptr;
  sqlite3_file_control(connection(), "main", SQLITE_FCNTL_JOURNAL_POINTER,
                       static_cast<void*>(&wal));
  if (wal == nullptr || wal->pMethods == nullptr) return;
  sqlite3_int64 size = 0;
  int status = wal->pMethods->xFileSize(wal, &size);
  std::string chunk(32 << 10, '\0');
  for (sqlite3_int64 at = 0; status == SQLITE_OK && at < size; at += std::ssize(chunk)) {
    const auto length = static_cast<int>(std::min<sqlite3_int64>(std::ssize(chunk), size - at));
    status = wal->pMethods->xRead(wal, chunk.data(), length, at);
    const bool blank =
        at == 0 ? chunk.front() == '\0' : chunk.find_first_not_of('\0') == std::string::npos;
    if (status != SQLITE_OK || blank) break;
    status = wal->pMethods->xWrite(wal, chunk.data(), length, at);
  }
  if (status != SQLITE_OK) throw SqlFailure(SQLITE_IOERR, sqlite3_errstr(status));
}

bool Database::is_writable() {
  const int status =
      sqlite3_exec(connection(), "BEGIN; PRAGMA user_version = 0", nullptr, nullptr, nullptr);
  roll_back();
  return status != SQLITE_READONLY;
}

void Database::roll_back() {
  if (connection_ && sqlite3_get_autocommit(connection_.get()) == 0) {
    sqlite3_exec(connection_.get(), "ROLLBACK", nullptr, nullptr, nullptr);
  }
}

}  // namespace nodelock::local
