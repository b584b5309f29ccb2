// The history table, and a small index of it in memory.
//
// An index in SQLite would write one more page for each name in a commit. This one costs 32 bytes
// for an event, and up to 130 more for the end of a hold. It is built again at each start. The ends
// of holds are indexed only when one is looked up, which most commits so never pay for.
#pragma once

#include <array>
#include <cstdint>
#include <deque>
#include <optional>
#include <unordered_map>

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
  /// Forgets the oldest few events. Returns false if there were none, in the table either.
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
  struct Entry {
    std::int64_t seq;
    Token token;
    std::uint32_t name_hash;
    std::uint32_t owner_hash;
    std::uint16_t bytes;
    bool ends_hold;
  };

  /// The end of a hold is looked up by its token, by its lock and owner, or by its lock alone.
  enum Lookup : std::uint8_t { by_token, by_owner, by_name };

  struct Endings {
    std::unordered_map<std::uint64_t, std::int64_t> last;  ///< the seq of the last with each key
    std::int64_t up_to = 0;                                ///< later events are not indexed yet
  };

  /// Returns the first entry that is not forgotten, and whose seq is at least `seq`.
  std::deque<Entry>::iterator first_from(std::int64_t seq);
  const Endings& endings_by(Lookup lookup);
  std::uint64_t key_of(const Entry& entry, Lookup lookup) const;
  void forget_oldest();
  std::optional<core::Change> read(std::int64_t seq);

  Database& database_;
  std::size_t max_events_;
  std::deque<Entry> entries_;
  std::size_t forgotten_ = 0;       ///< the first entries, whose rows are still to be deleted
  std::array<Endings, 3> endings_;  ///< for each lookup
  std::uint64_t salt_;              ///< keeps a user from choosing names that fall into one bucket
  std::size_t bytes_ = 0;
  std::int64_t last_seq_ = 0;
};

}  // namespace nodelock::local
