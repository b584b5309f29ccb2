#include "agent/local/store/schema.h"

#include <sqlite3.h>

#include "protocol/base/text.h"

namespace nodelock::local {
namespace {

constexpr std::int64_t application_id = 0x6e6c636b;  // "nlck"

// A column that ends in _us is a time in microseconds. Unless it says otherwise it is lock time,
// to which the head's offset_us is added to get UTC.
constexpr const char* schema_1 = R"(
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

// Schema 1 kept its checksums in a second row of the head, and halts_if_forced in a bit of `slots`.
constexpr const char* schema_2 = R"(
DROP TRIGGER IF EXISTS unseal;
DELETE FROM head WHERE id != 1;
ALTER TABLE head ADD head_checksum INTEGER NOT NULL DEFAULT 0;
ALTER TABLE head ADD rows_checksum INTEGER NOT NULL DEFAULT 0;
ALTER TABLE holds ADD halts_if_forced INTEGER NOT NULL DEFAULT 0;
ALTER TABLE holds ADD grace_ms INTEGER NOT NULL DEFAULT 0;
ALTER TABLE holds ADD latest_end_us INTEGER NOT NULL DEFAULT 0;
ALTER TABLE halts ADD reason TEXT NOT NULL DEFAULT '';
UPDATE holds SET halts_if_forced = 1, slots = slots & 0xffffffff WHERE slots >> 32;
)";

constexpr std::array<const char*, schema_version> migrations{schema_1, schema_2};

/// Describes the columns of `table`, or of all the agent's tables.
std::string columns_of(Database& database, std::string_view table) {
  Query row = database.query(
      "SELECT group_concat(printf('%s %s %s %d %Q %d', t.column1, c.name, c.type, c.\"notnull\", "
      "c.dflt_value, c.pk)) FROM (VALUES ('head'), ('holds'), ('halts'), ('history')) AS t, "
      "pragma_table_xinfo(t.column1) AS c WHERE ?1 IN ('', t.column1)");
  row.bind(table).next();
  return std::string(row.text());
}

}  // namespace

std::int64_t version_of(Database& database) {
  return parse_number(database.script("PRAGMA user_version")).value_or(0);
}

bool check_schema(Database& database) {
  if (database.script("SELECT count(*) FROM sqlite_schema") == "0") return true;
  if (parse_number(database.script("PRAGMA application_id")) != application_id) {
    throw SqlFailure(SQLITE_NOTADB, "it belongs to another program");
  }
  const std::int64_t found = version_of(database);
  if (found > schema_version) {
    throw Failure(Code::storage,
                  format("it is from a newer version of nodelock (schema {}; this one reads {})",
                         found, schema_version));
  }
  if (found == 0) throw SqlFailure(SQLITE_CORRUPT, "it has no schema version");
  return false;
}

void migrate(Database& database, std::int64_t version) {
  for (std::int64_t step = version_of(database); step < version; ++step)
    database.script(migrations.at(step));
  database.script(
      format("PRAGMA application_id = {}; PRAGMA user_version = {}", application_id, version));
}

void create_schema(Database& database) {
  database.script("BEGIN");
  migrate(database);
  database.script("COMMIT");
}

std::optional<std::string> damage_in(Database& database, std::string_view table) {
  try {
    std::string verdict =
        database.script(format("PRAGMA quick_check({})", table.empty() ? "1" : table));
    if (verdict != "ok") return verdict;
    Database intact;
    intact.open(":memory:", nullptr);
    migrate(intact, version_of(database));
    if (columns_of(database, table) == columns_of(intact, table)) return std::nullopt;
    return "the columns of a table are not those of its schema";
  } catch (const SqlFailure& failure) {
    if (failure.status() != SQLITE_CORRUPT) throw;
    return failure.what();
  }
}

}  // namespace nodelock::local
