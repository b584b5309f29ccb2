// The history table, and a small index of it in memory.
//
// An index in SQLite would write one more page for each name in a commit. This one costs 40 bytes
// an event, and is built again at each start.
#pragma once

#include <array>
#include <cstdint>
#include <deque>
#include <optional>
#include <vector>

#include "agent/core/lock.h"
#include "agent/local/store/database.h"

namespace nodelock::local {

class HistoryLog {
 public:
  HistoryLog(Database& database, std::size_t max_events);

  /// Builds the index from the table.
  void load();
  /// For a table that was made anew.
  void clear();
  /// Indexes an event that is now in the table, and forgets the oldest past the limits.
  void add(const Event& event);
  /// Forgets the oldest few events. False if there were none, in the table either.
  bool give_way();
  /// Inside a transaction: deletes a batch of forgotten rows, if `now` or if enough have gathered.
  /// Pass the result to purged() once that is committed.
  std::size_t purge(bool now);
  void purged(std::size_t rows);

  std::int64_t last_seq() const { return last_seq_; }
  std::size_t bytes() const { return bytes_; }

  std::optional<core::Change> ending(const std::string& name, const Selector& which,
                                     std::int64_t uid);
  EventPage page(const History& request);

 private:
  /// An ending can be looked for by its token, by its lock and owner, or by its lock alone.
  enum Way : std::uint8_t { by_token, by_owner, by_name, ways };

  struct Entry {
    std::int64_t seq;
    Token token;
    std::uint32_t name_hash;
    std::uint32_t owner_hash;
    /// For each way: how many entries earlier the previous ending in the same bucket is; or 0.
    std::array<std::uint32_t, ways> back;
    std::uint16_t bytes;

    std::uint64_t key(Way way) const;
  };

  std::uint64_t& last_ending(Way way, std::uint64_t key);
  void forget_oldest();
  std::optional<core::Change> read(const Entry& entry);

  Database& database_;
  std::size_t max_events_;
  std::deque<Entry> entries_;
  std::size_t forgotten_ = 0;  ///< the first entries, whose rows are still to be deleted
  std::uint64_t added_ = 0;    ///< the number of the last entry; the first ever was 1
  std::vector<std::uint64_t> last_ending_;  ///< an entry's number for each bucket
  std::uint64_t salt_;
  std::size_t bytes_ = 0;
  std::int64_t last_seq_ = 0;
};

}  // namespace nodelock::local
