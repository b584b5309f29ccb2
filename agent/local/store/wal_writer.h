// SQLite writes each frame of a commit with two system calls. This makes it one for the commit.
#pragma once

#include <sqlite3.h>

#include <string>

namespace nodelock::local {

/// Holds back the writes to one open WAL until it is synced, or used in any other way.
/// A write that fails then fails that call instead.
class WalWriter {
 public:
  /// Must outlive the connection that `wal` belongs to.
  explicit WalWriter(sqlite3_file* wal);
  WalWriter(const WalWriter&) = delete;
  WalWriter& operator=(const WalWriter&) = delete;

 private:
  struct Methods : sqlite3_io_methods {
    WalWriter* writer;
  };

  static WalWriter& of(sqlite3_file* wal) {
    return *static_cast<const Methods*>(wal->pMethods)->writer;
  }
  static int write(sqlite3_file* wal, const void* bytes, int size, sqlite3_int64 offset);
  template <auto method, class... Arguments>
  static int after_flush(sqlite3_file* wal, Arguments... arguments);
  int flush(sqlite3_file* wal);

  const sqlite3_io_methods* real_;
  Methods methods_;
  std::string held_;
  sqlite3_int64 offset_ = 0;
};

}  // namespace nodelock::local
