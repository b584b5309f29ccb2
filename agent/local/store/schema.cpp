#include "agent/local/store/schema.h"

#include <sqlite3.h>

#include <algorithm>

#include "protocol/base/text.h"

namespace nodelock::local {
namespace {

constexpr std::int64_t application_id = 0x6e6c636b;  // "nlck"

// A column that ends in _us is a time in microseconds. Unless it says otherwise it is lock time,
// to which the head's offset_us is added to get UTC.
constexpr const char* tables = R"(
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

template <class Time>
std::int64_t micros(Time at) {
  return at.time_since_epoch().count();
}

template <class Time>
Time read_time(Query& row) {
  return Time{Micros{row.number()}};
}

template <class Enum>
Enum parse(std::string_view word) {
  if (const auto value = named<Enum>(word)) return *value;
  throw SqlFailure(SQLITE_CORRUPT, format("a row has the unknown value '{}'", word.substr(0, 40)));
}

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
  const std::string verdict = found == schema_version ? database.script("PRAGMA quick_check(1)")
                                                      : "it has no schema version";
  if (verdict != "ok") throw SqlFailure(SQLITE_CORRUPT, verdict);
  return false;
}

void create_schema(Database& database) {
  database.script(format("BEGIN; {} PRAGMA application_id = {}; PRAGMA user_version = {}; COMMIT",
                         tables, application_id, schema_version));
}

std::optional<Head> read_head(Database& database) {
  Query row =
      database.query("SELECT boot_id, boot_us, wall_us, offset_us, next_token, next_seq FROM head");
  if (!row.next()) return std::nullopt;
  return Head{.anchor = {.boot_id = std::string(row.text()),
                         .boot = read_time<BootTime>(row),
                         .wall = read_time<WallTime>(row),
                         .offset = Micros{row.number()}},
              .next_token = row.number(),
              .next_seq = row.number()};
}

void write_head(Database& database, const Head& head) {
  const Anchor& anchor = head.anchor;
  database.run("REPLACE INTO head VALUES (1, ?, ?, ?, ?, ?, ?)", anchor.boot_id,
               micros(anchor.boot), micros(anchor.wall), anchor.offset.count(), head.next_token,
               head.next_seq);
}

void read_locks(Database& database, const LockSource& lock_named) {
  for (Query row = database.query("SELECT * FROM holds ORDER BY token"); row.next();) {
    const Token token = row.number();
    core::Lock& lock = lock_named(row.text());
    core::Hold hold;
    core::Terms& terms = hold.terms;
    hold.token = token;
    terms.owner = row.text();
    terms.party.uid = static_cast<std::uint32_t>(row.number());
    terms.reason = row.text();
    terms.mode = parse<Mode>(row.text());
    terms.slots = static_cast<std::int32_t>(row.number());
    terms.ttl = Millis{row.number()};
    terms.max_hold = Millis{row.number()};
    terms.on_expiry = parse<OnExpiry>(row.text());
    terms.boot = static_cast<core::BootBinding>(std::clamp<std::int64_t>(row.number(), 0, 2));
    terms.process = {static_cast<std::int32_t>(row.number()), row.number()};
    hold.acquired = read_time<core::Instant>(row);
    hold.deadline = read_time<core::Instant>(row);
    if (const auto ending = row.text(); !ending.empty()) hold.ending = parse<EventKind>(ending);
    lock.holds.add(std::move(hold));
  }
  for (Query row = database.query("SELECT * FROM halts"); row.next();) {
    core::Lock& lock = lock_named(row.text());
    lock.halt = std::make_shared<core::Halt>(core::Halt{row.number(), std::string(row.text()),
                                                        parse<EventKind>(row.text()),
                                                        read_time<core::Instant>(row)});
  }
}

/// Tokens rise with the time of the grant.
std::optional<core::Instant> read_oldest_grant(Database& database) {
  Query row = database.query("SELECT acquired_us FROM holds ORDER BY token LIMIT 1");
  return row.next() ? std::optional(read_time<core::Instant>(row)) : std::nullopt;
}

void write_hold(Database& database, const std::string& name, Token token, const core::Hold* hold) {
  if (hold == nullptr) {
    database.run("DELETE FROM holds WHERE token = ?", token);
    return;
  }
  const core::Terms& terms = hold->terms;
  database.run("REPLACE INTO holds VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)", token,
               name, terms.owner, terms.party.uid, terms.reason, name_of(terms.mode), terms.slots,
               terms.ttl.count(), terms.max_hold.count(), name_of(terms.on_expiry),
               static_cast<std::int64_t>(terms.boot), terms.process.pid, terms.process.start_ticks,
               micros(hold->acquired), micros(hold->deadline),
               hold->ending ? name_of(*hold->ending) : "");
}

void write_halt(Database& database, const std::string& name, const core::Halt* halt) {
  if (halt == nullptr) {
    database.run("DELETE FROM halts WHERE name = ?", name);
    return;
  }
  database.run("REPLACE INTO halts VALUES (?, ?, ?, ?, ?)", name, halt->token, halt->owner,
               name_of(halt->cause), micros(halt->at));
}

}  // namespace nodelock::local
