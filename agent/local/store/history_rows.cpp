#include "agent/local/store/history_rows.h"

#include <sqlite3.h>

#include <msgpack.hpp>

#include "agent/local/store/schema.h"

namespace nodelock::local {
namespace {

/// A row ends with the event that takes it past this, so two usually fill a page.
constexpr std::size_t row_bytes = page_bytes / 2 - 128;

/// seq, kind, name, token, owner, uid, by_uid, reason, lock time, and the offset to UTC.
using Packed = std::tuple<std::int64_t, std::string_view, std::string_view, Token, std::string_view,
                          std::int64_t, std::optional<std::int64_t>, std::string_view, std::int64_t,
                          std::int64_t>;

Packed packed(const core::Change& change) {
  const Event& event = change.event;
  const Micros at = change.at.time_since_epoch();
  return {event.seq,    name_of(event.kind),
          event.name,   event.token,
          event.owner,  event.uid,
          event.by_uid, event.reason,
          at.count(),   (event.at.time_since_epoch() - at).count()};
}

void unpack(const Packed& fields, core::Change& change) {
  Event& event = change.event;
  std::string_view kind;
  std::int64_t at = 0;
  std::int64_t offset = 0;
  std::tie(event.seq, kind, event.name, event.token, event.owner, event.uid, event.by_uid,
           event.reason, at, offset) = fields;
  event.kind = named<EventKind>(kind).value_or(EventKind::unknown);
  change.at = core::Instant{Micros{at}};
  event.at = WallTime{Micros{at} + Micros{offset}};
}

Packed next_in(std::string_view row, std::size_t& offset, msgpack::zone& zone) {
  constexpr std::size_t fields = std::tuple_size_v<Packed>;
  const auto by_reference = [](msgpack::type::object_type, std::size_t, void*) { return true; };
  try {
    zone.clear();
    return msgpack::unpack(zone, row.data(), row.size(), offset, by_reference, nullptr,
                           msgpack::unpack_limit(fields, 0, row.size(), 0, 0, 2))
        .as<Packed>();
  } catch (const std::exception&) {
    throw SqlFailure(SQLITE_CORRUPT, "a row of the history cannot be read");
  }
}

}  // namespace

void write_changes(Database& database, std::span<const core::Change> changes) {
  msgpack::sbuffer row(2 * row_bytes);
  std::int64_t last = 0;
  const auto flush = [&] {
    if (row.size() > 0)
      database.run("REPLACE INTO history VALUES (?, ?)", last, Blob{{row.data(), row.size()}});
    row.clear();
  };
  for (const core::Change& change : changes) {
    if (!belongs_in_history(change.event)) continue;
    msgpack::pack(row, packed(change));
    last = change.event.seq;
    if (row.size() >= row_bytes) flush();
  }
  flush();
}

void read_changes(Database& database, std::int64_t first, std::int64_t last,
                  const std::function<void(const core::Change&)>& visit) {
  Query rows = database.query("SELECT seq, events FROM history WHERE seq >= ? ORDER BY seq");
  rows.bind(first);
  msgpack::zone zone(512);
  core::Change change;
  for (std::int64_t before = 0; rows.next();) {
    const std::int64_t key = rows.number();
    const std::string_view row = rows.text();
    for (std::size_t offset = 0; offset < row.size();) {
      const Packed fields = next_in(row, offset, zone);
      const std::int64_t seq = std::get<0>(fields);
      if (seq <= std::exchange(before, seq) || (seq == key) != (offset == row.size()))
        throw SqlFailure(SQLITE_CORRUPT, "the events of the history are out of order");
      if (seq >= first && seq <= last) {
        unpack(fields, change);
        visit(change);
      }
      if (seq >= last) return;
    }
  }
}

void delete_changes(Database& database, std::int64_t first, std::int64_t last) {
  database.run("DELETE FROM history WHERE seq BETWEEN ? AND ?", first, last);
}

}  // namespace nodelock::local
