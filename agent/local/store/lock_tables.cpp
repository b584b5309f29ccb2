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
using HoldColumns =
    std::tuple<Number, Text, Text, Number, Text, Text, Number, Number, Number, Text, Number, Number,
               Number, Number, Number, Text, Number, Number, Number>;
using HaltColumns = std::tuple<Text, Number, Text, Text, Number, Text>;

/// How the rows of one schema are read as those columns, and how many columns its checksums cover.
/// The head's query also gives its id first, and its seal and whether it has one last.
struct Layout {
  const char* head;
  const char* holds;
  const char* halts;
  std::size_t hold_columns;
  std::size_t halt_columns;
};

constexpr std::array<Layout, schema_version> layouts{
    {{"SELECT head.*, seal.boot_us, seal.wall_us, seal.id NOT NULL "
      "FROM head LEFT JOIN head AS seal ON seal.id != 1 WHERE head.id = 1",
      "SELECT *, slots >> 32, 0, 0 FROM holds ORDER BY token", "SELECT *, '' FROM halts", 16, 5},
     {"SELECT *, true FROM head WHERE id = 1", "SELECT * FROM holds ORDER BY token",
      "SELECT * FROM halts", 19, 6}}};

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
               pid_start, acquired, deadline, ending, halts_if_forced, grace, latest_end] = columns;
  return {.terms = {.party = {.uid = static_cast<std::uint32_t>(uid)},
                    .owner = std::string(owner),
                    .reason = std::string(reason),
                    .ttl = Millis{ttl},
                    .max_hold = Millis{max_hold},
                    .grace = Millis{grace},
                    .process = {static_cast<std::int32_t>(pid), pid_start},
                    .slots = static_cast<std::int32_t>(slots),
                    .mode = parse<Mode>(mode),
                    .on_expiry = parse<OnExpiry>(on_expiry),
                    .boot = static_cast<core::BootBinding>(std::clamp<Number>(boot, 0, 2)),
                    .halts_if_forced = halts_if_forced != 0},
          .token = token,
          .acquired = core::Instant{Micros{acquired}},
          .deadline = core::Instant{Micros{deadline}},
          .latest_end = core::Instant{Micros{latest_end}},
          .ending = ending.empty() ? std::nullopt : std::optional(parse<EventKind>(ending))};
}

std::shared_ptr<core::Halt> halt_in(const HaltColumns& columns) {
  const auto& [name, token, owner, cause, at, reason] = columns;
  core::Halt halt{token, std::string(owner), parse<EventKind>(cause), core::Instant{Micros{at}}};
  if (!reason.empty()) halt.reason = reason;
  return std::make_shared<core::Halt>(std::move(halt));
}

HoldColumns columns_of(Text name, const core::Hold& hold) {
  const core::Terms& terms = hold.terms;
  return {hold.token,
          name,
          terms.owner,
          terms.party.uid,
          terms.reason,
          name_of(terms.mode),
          terms.slots,
          terms.ttl.count(),
          terms.max_hold.count(),
          name_of(terms.on_expiry),
          static_cast<Number>(terms.boot),
          terms.process.pid,
          terms.process.start_ticks,
          micros(hold.acquired),
          micros(hold.deadline),
          hold.ending ? name_of(*hold.ending) : "",
          terms.halts_if_forced ? 1 : 0,
          terms.grace.count(),
          micros(hold.latest_end)};
}

}  // namespace

LockTables::Contents LockTables::scan(const LockSource& lock_named) {
  const Layout& layout = layouts.at(version_of(database_) - 1);
  Contents contents;
  auto& [head, sums, seal] = contents;
  if (Query row = database_.query(layout.head); row.next()) {
    row.number();
    const auto columns = columns_in<HeadColumns>(row);
    const auto& [boot_id, boot, wall, offset, next_token, next_seq] = columns;
    sums.head = Checksum::of(columns);
    head =
        Head{{std::string(boot_id), BootTime{Micros{boot}}, WallTime{Micros{wall}}, Micros{offset}},
             next_token,
             next_seq};
    seal = Sums{static_cast<std::uint64_t>(row.number()), static_cast<std::uint64_t>(row.number())};
    if (row.number() == 0) seal.reset();
  }
  for (Query row = database_.query(layout.holds); row.next();) {
    const auto columns = columns_in<HoldColumns>(row);
    if (!head) throw SqlFailure(SQLITE_CORRUPT, "it has holds but no anchor");
    if (std::exchange(sums.highest, std::get<0>(columns)) >= std::get<0>(columns))
      throw SqlFailure(SQLITE_CORRUPT, "its holds are out of order");
    sums.rows += Checksum::of(columns, layout.hold_columns);
    if (lock_named) lock_named(std::get<1>(columns)).holds.add(hold_in(columns));
  }
  for (Query row = database_.query(layout.halts); row.next();) {
    const auto columns = columns_in<HaltColumns>(row);
    if (!head) throw SqlFailure(SQLITE_CORRUPT, "it has halts but no anchor");
    sums.rows += Checksum::of(columns, layout.halt_columns);
    if (lock_named) lock_named(std::get<0>(columns)).halt = halt_in(columns);
  }
  return contents;
}

std::optional<Head> LockTables::read(const LockSource& lock_named) {
  const auto [head, sums, seal] = scan(lock_named);
  if (seal && seal->head != sums.head)
    throw SqlFailure(SQLITE_CORRUPT, "its head does not match its checksum");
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
  if (version_of(database_) == schema_version) return;
  begin();
  migrate(database_);
  open_ = scan(nullptr).sums;
  seal(std::nullopt);
  commit();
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
      database_,
      "REPLACE INTO holds VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
      columns_of(name, *hold));
}

void LockTables::write_halt(const std::string& name, const core::Halt* halt) {
  open_.rows -= checksum_of_row<HaltColumns>(database_, "SELECT * FROM halts WHERE name = ?", name);
  if (halt == nullptr) return database_.run("DELETE FROM halts WHERE name = ?", name);
  const std::string reason = halt->reason.value_or("");
  open_.rows += write_row(
      database_, "REPLACE INTO halts VALUES (?, ?, ?, ?, ?, ?)",
      HaltColumns{name, halt->token, halt->owner, name_of(halt->cause), micros(halt->at), reason});
}

void LockTables::seal(const std::optional<Head>& head) {
  const auto rows = static_cast<Number>(open_.rows);
  if (!head) {
    return database_.run("UPDATE head SET head_checksum = ?, rows_checksum = ?",
                         static_cast<Number>(open_.head.value_or(0)), rows);
  }
  const Anchor& anchor = head->anchor;
  const HeadColumns columns{anchor.boot_id,        micros(anchor.boot), micros(anchor.wall),
                            anchor.offset.count(), head->next_token,    head->next_seq};
  open_.head = Checksum::of(columns);
  write_row(database_, "REPLACE INTO head VALUES (1, ?, ?, ?, ?, ?, ?, ?, ?)",
            std::tuple_cat(columns, std::tuple(static_cast<Number>(*open_.head), rows)));
}

void LockTables::commit() {
  in_doubt_ = true;
  database_.run("COMMIT");
  in_doubt_ = false;
  stored_ = open_;
}

}  // namespace nodelock::local
