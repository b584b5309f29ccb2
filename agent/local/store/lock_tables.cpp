#include "agent/local/store/lock_tables.h"

#include <sqlite3.h>

#include <algorithm>

#include "agent/local/store/checksum.h"
#include "protocol/base/text.h"

namespace nodelock::local {
namespace {

using Number = std::int64_t;
using Text = std::string_view;

// The columns are those of schema.cpp, in their order.
using HeadColumns = std::tuple<Text, Number, Number, Number, Number, Number>;
using HoldColumns = std::tuple<Number, Text, Text, Number, Text, Text, Number, Number, Number, Text,
                               Number, Number, Number, Number, Number, Text>;
using HaltColumns = std::tuple<Text, Number, Text, Text, Number>;

/// This is a bit of the column `slots`, of which older agents read only the low 32 bits.
constexpr Number halts_if_forced = Number{1} << 32U;

template <class Columns>
Columns columns_in(Query& row) {
  Columns columns;
  const auto read = Overloaded{[&](Number& value) { value = row.number(); },
                               [&](Text& value) { value = row.text(); }};
  std::apply([&](auto&... values) { (read(values), ...); }, columns);
  return columns;
}

/// Returns the checksum of the row.
std::uint64_t write_row(Database& database, const char* sql, const auto& columns) {
  std::apply([&](const auto&... values) { database.run(sql, values...); }, columns);
  return Checksum::of(columns);
}

/// Returns 0 if there is no such row.
template <class Columns>
std::uint64_t checksum_of_row(Database& database, const char* sql, const auto& key) {
  Query row = database.query(sql);
  return row.bind(key).next() ? Checksum::of(columns_in<Columns>(row)) : 0;
}

Number micros(auto at) { return at.time_since_epoch().count(); }

template <class Enum>
Enum parse(Text word) {
  if (const auto value = named<Enum>(word)) return *value;
  throw SqlFailure(SQLITE_CORRUPT, format("a row has the unknown value '{}'", word.substr(0, 40)));
}

core::Hold hold_in(const HoldColumns& columns) {
  const auto& [token, name, owner, uid, reason, mode, slots, ttl, max_hold, on_expiry, boot, pid,
               pid_start, acquired, deadline, ending] = columns;
  return {.terms = {.party = {.uid = static_cast<std::uint32_t>(uid)},
                    .owner = std::string(owner),
                    .reason = std::string(reason),
                    .ttl = Millis{ttl},
                    .max_hold = Millis{max_hold},
                    .process = {static_cast<std::int32_t>(pid), pid_start},
                    .slots = static_cast<std::int32_t>(slots),
                    .mode = parse<Mode>(mode),
                    .on_expiry = parse<OnExpiry>(on_expiry),
                    .boot = static_cast<core::BootBinding>(std::clamp<Number>(boot, 0, 2)),
                    .halts_if_forced = (slots & halts_if_forced) != 0},
          .token = token,
          .acquired = core::Instant{Micros{acquired}},
          .deadline = core::Instant{Micros{deadline}},
          .ending = ending.empty() ? std::nullopt : std::optional(parse<EventKind>(ending))};
}

HoldColumns columns_of(Text name, const core::Hold& hold) {
  const core::Terms& terms = hold.terms;
  return {hold.token,
          name,
          terms.owner,
          terms.party.uid,
          terms.reason,
          name_of(terms.mode),
          terms.slots | (terms.halts_if_forced ? halts_if_forced : 0),
          terms.ttl.count(),
          terms.max_hold.count(),
          name_of(terms.on_expiry),
          static_cast<Number>(terms.boot),
          terms.process.pid,
          terms.process.start_ticks,
          micros(hold.acquired),
          micros(hold.deadline),
          hold.ending ? name_of(*hold.ending) : ""};
}

}  // namespace

std::optional<Head> LockTables::read(const LockSource& lock_named) {
  Sums sums;
  std::optional<Head> head;
  std::optional<Sums> seal;
  for (Query row = database_.query("SELECT * FROM head"); row.next();) {
    const bool is_head = row.number() == 1;
    const auto columns = columns_in<HeadColumns>(row);
    const auto& [boot_id, boot, wall, offset, next_token, next_seq] = columns;
    if (is_head) {
      sums.head = Checksum::of(columns);
      head = Head{
          {std::string(boot_id), BootTime{Micros{boot}}, WallTime{Micros{wall}}, Micros{offset}},
          next_token,
          next_seq};
    } else {
      seal = Sums{static_cast<std::uint64_t>(boot), static_cast<std::uint64_t>(wall)};
    }
  }
  if (seal && seal->head != sums.head)
    throw SqlFailure(SQLITE_CORRUPT, "its head does not match its checksum");

  for (Query row = database_.query("SELECT * FROM holds ORDER BY token"); row.next();) {
    const auto columns = columns_in<HoldColumns>(row);
    if (!head) throw SqlFailure(SQLITE_CORRUPT, "it has holds but no anchor");
    if (std::exchange(sums.highest, std::get<0>(columns)) >= std::get<0>(columns))
      throw SqlFailure(SQLITE_CORRUPT, "its holds are out of order");
    sums.rows += Checksum::of(columns);
    if (lock_named) lock_named(std::get<1>(columns)).holds.add(hold_in(columns));
  }
  for (Query row = database_.query("SELECT * FROM halts"); row.next();) {
    const auto columns = columns_in<HaltColumns>(row);
    const auto& [name, token, owner, cause, at] = columns;
    if (!head) throw SqlFailure(SQLITE_CORRUPT, "it has halts but no anchor");
    sums.rows += Checksum::of(columns);
    if (!lock_named) continue;
    lock_named(name).halt = std::make_shared<core::Halt>(
        core::Halt{token, std::string(owner), parse<EventKind>(cause), core::Instant{Micros{at}}});
  }
  if (seal && seal->rows != sums.rows)
    throw SqlFailure(SQLITE_CORRUPT, "its holds and halts do not match their checksum");
  sealed_ = seal.has_value();
  stored_ = sums;
  return head;
}

/// Tokens rise with the time of the grant.
std::optional<core::Instant> LockTables::read_oldest_grant() {
  Query row = database_.query("SELECT acquired_us FROM holds ORDER BY token LIMIT 1");
  return row.next() ? std::optional(core::Instant{Micros{row.number()}}) : std::nullopt;
}

void LockTables::prepare() {
  if (in_doubt_) read(nullptr);
  in_doubt_ = false;
  database_.script(
      "CREATE TRIGGER IF NOT EXISTS unseal AFTER INSERT ON head WHEN new.id = 1 "
      "BEGIN DELETE FROM head WHERE id = 2; END");
}

void LockTables::begin() {
  database_.run("BEGIN");
  open_ = stored_;
}

void LockTables::write_hold(const std::string& name, Token token, const core::Hold* hold) {
  if (token <= open_.highest)
    open_.rows -=
        checksum_of_row<HoldColumns>(database_, "SELECT * FROM holds WHERE token = ?", token);
  if (hold == nullptr) return database_.run("DELETE FROM holds WHERE token = ?", token);
  open_.highest = std::max(open_.highest, token);
  open_.rows += write_row(
      database_, "REPLACE INTO holds VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
      columns_of(name, *hold));
}

void LockTables::write_halt(const std::string& name, const core::Halt* halt) {
  open_.rows -= checksum_of_row<HaltColumns>(database_, "SELECT * FROM halts WHERE name = ?", name);
  if (halt == nullptr) return database_.run("DELETE FROM halts WHERE name = ?", name);
  open_.rows += write_row(
      database_, "REPLACE INTO halts VALUES (?, ?, ?, ?, ?)",
      HaltColumns{name, halt->token, halt->owner, name_of(halt->cause), micros(halt->at)});
}

void LockTables::seal(const std::optional<Head>& head) {
  if (head) {
    // An update does not fire the trigger.
    const char* sql = open_.head ? "UPDATE head SET boot_id = ?, boot_us = ?, wall_us = ?, "
                                   "offset_us = ?, next_token = ?, next_seq = ? WHERE id = 1"
                                 : "INSERT INTO head VALUES (1, ?, ?, ?, ?, ?, ?)";
    const Anchor& anchor = head->anchor;
    open_.head = write_row(database_, sql,
                           HeadColumns{anchor.boot_id, micros(anchor.boot), micros(anchor.wall),
                                       anchor.offset.count(), head->next_token, head->next_seq});
  }
  if (open_.head) {
    database_.run(sealed_ ? "UPDATE head SET boot_us = ?, wall_us = ? WHERE id = 2"
                          : "REPLACE INTO head VALUES (2, 'seal', ?, ?, 0, 0, 0)",
                  static_cast<Number>(*open_.head), static_cast<Number>(open_.rows));
  }
}

void LockTables::commit() {
  in_doubt_ = true;
  database_.run("COMMIT");
  in_doubt_ = false;
  sealed_ = open_.head.has_value();
  stored_ = open_;
}

}  // namespace nodelock::local
