// The tables of the head, the holds and the halts: how their rows become records, and their seal.
//
// The seal is two columns of the head: the checksum of the head, and the sum of the checksums of
// all holds and halts. A database of version 0.1 or 0.2 has no seal.
#pragma once

#include <functional>
#include <optional>
#include <string>

#include "agent/core/lock.h"
#include "agent/local/store/schema.h"

namespace nodelock::local {

/// Where the stored locks go as they are read: the record for a name.
using LockSource = std::function<core::Lock&(std::string_view name)>;

/// What every call throws is an SqlFailure.
class LockTables {
 public:
  explicit LockTables(Database& database) : database_(database) {}

  /// Reads all three tables, and checks them against the seal if there is one. `lock_named` may be
  /// null.
  std::optional<Head> read(const LockSource& lock_named);
  bool is_sealed() const { return sealed_; }
  std::optional<core::Instant> read_oldest_grant();

  /// Call this after each opening of the database, and before the first transaction. It migrates
  /// the tables of an older schema.
  void prepare();
  void begin();
  /// A null `hold` or `halt` deletes the row.
  void write_hold(const std::string& name, Token token, const core::Hold* hold);
  void write_halt(const std::string& name, const core::Halt* halt);
  /// Writes the head, if there is a new one, and the seal.
  void seal(const std::optional<Head>& head);
  void commit();
  /// Makes prepare() read the sums again, since the file has been replaced.
  void forget() { in_doubt_ = true; }

 private:
  struct Sums {
    std::optional<std::uint64_t> head;  ///< nullopt while there is no head
    std::uint64_t rows = 0;
    Token highest = 0;  ///< no stored hold has a higher token
  };

  struct Contents {
    std::optional<Head> head;
    Sums sums;
    std::optional<Sums> seal;
  };

  Contents scan(const LockSource& lock_named);

  Database& database_;
  bool sealed_ = false;
  Sums stored_;
  Sums open_;              ///< with the changes of the open transaction
  bool in_doubt_ = false;  ///< a commit has failed, and may have reached the disk
};

}  // namespace nodelock::local
