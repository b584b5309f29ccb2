#include "agent/local/store/schema.h"

#include <sqlite3.h>

#include "protocol/base/text.h"

namespace nodelock::local {
namespace {

constexpr std::int64_t application_id = 0x6e6c636b;  // "nlck"

// A column that ends in _us is a time in microseconds. Unless it says otherwise it is lock time,
// to which the head's offset_us is added to get UTC.
constexpr const char* create_tables_sql = R"(
CREATE TABLE head (
  id INTEGER PRIMARY KEY, boot_id TEXT NOT NULL, boot_us INTEGER NOT NULL,
  wall_us INTEGER NOT NULL, offset_us INTEGER NOT NULL,
  next_token INTEGER NOT NULL, next_seq INTEGER NOT NULL);
CREATE TABLE holds (
  token INTEGER PRIMARY KEY, name TEXT NOT NULL, owner TEXT NOT NULL, uid INTEGER NOT NULL,
  reason TEXT NOT NULL, mode TEXT NOT NULL, slots INTEGER NOT NULL, ttl_ms INTEGER NOT NULL,
  max_hold_ms INTEGER NOT NULL, on_expiry TEXT NOT NULL, this_boot INTEGER NOT NULL,
  pid INTEGER NOT NULL, pid_start INTEGER NOT NULL, acquired_us INTEGER NOT NULL,
  deadline_us INTEGER NOT NULL, ending TEXT NOT NULL);
CREATE TABLE halts (
  name TEXT PRIMARY KEY, token INTEGER NOT NULL, owner TEXT NOT NULL, cause TEXT NOT NULL,
  at_us INTEGER NOT NULL) WITHOUT ROWID;
CREATE TABLE history (seq INTEGER PRIMARY KEY, events BLOB NOT NULL);
)";

}  // namespace

bool check_schema(Database& database) {
  if (database.script("SELECT count(*) FROM sqlite_schema") == "0") return true;
  if (parse_number(database.script("PRAGMA application_id")) != application_id) {
    throw SqlFailure(SQLITE_NOTADB, "it belongs to another program");
  }
  const auto found = parse_number(database.script("PRAGMA user_version"));
  if (found > schema_version) {
    throw Failure(Code::storage,
                  format("it is from a newer version of nodelock (schema {}; this one reads {})",
                         found.value_or(0), schema_version));
  }
  if (found != schema_version) throw SqlFailure(SQLITE_CORRUPT, "it has no schema version");
  return false;
}

void create_schema(Database& database) {
  database.script(format("BEGIN; {} PRAGMA application_id = {}; PRAGMA user_version = {}; COMMIT",
                         create_tables_sql, application_id, schema_version));
}

std::optional<std::string> damage_in(Database& database, std::string_view table) {
  try {
    const std::string verdict =
        database.script(format("PRAGMA quick_check({})", table.empty() ? "1" : table));
    return verdict == "ok" ? std::nullopt : std::optional(verdict);
  } catch (const SqlFailure& failure) {
    if (failure.status() != SQLITE_CORRUPT) throw;
    return failure.what();
  }
}

}  // namespace nodelock::local
