// One SQLite connection, with its prepared statements.
#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "protocol/base/failure.h"

struct sqlite3;
struct sqlite3_stmt;

namespace nodelock::local {

/// What every call below throws: a Failure(storage) with SQLite's primary result code.
class SqlFailure : public Failure {
 public:
  SqlFailure(int status, std::string_view message)
      : Failure(Code::storage, message), status_(status) {}
  int status() const { return status_; }

 private:
  int status_;
};

struct Blob {
  std::string_view bytes;
};

/// A statement that is running. It is reset when this goes, or it would pin the WAL.
class Query {
 public:
  explicit Query(sqlite3_stmt* statement) : statement_(statement) {}
  ~Query();
  Query(const Query&) = delete;
  Query& operator=(const Query&) = delete;

  /// Texts are not copied: they must outlive the query.
  template <class... T>
  Query& bind(const T&... values) {
    (bind_one(values), ...);
    return *this;
  }
  /// Steps to the next row, if there is one.
  bool next();

  // Each reads the row's next column.
  std::int64_t number();
  std::string_view text();

 private:
  void bind_one(std::int64_t number);
  void bind_one(std::string_view text);
  void bind_one(Blob blob);

  sqlite3_stmt* statement_;
  int parameter_ = 0;
  int column_ = 0;
};

class Database {
 public:
  /// Closes the connection that it had, without writing. `vfs` is null outside tests.
  void open(const std::string& path, const char* vfs);
  void close();

  /// `sql` must be a literal: its address names the prepared statement.
  Query query(const char* sql);

  template <class... T>
  void run(const char* sql, const T&... values) {
    query(sql).bind(values...).next();
  }

  /// For what runs once. Returns the first column of the last row.
  std::string script(const std::string& sql);
  /// Sets a pragma and reads it back, since SQLite ignores one that is misspelt.
  void set_pragma(std::string_view name, std::string_view value);
  /// SQLite will keep the file's size a multiple of this.
  void set_chunk_size(int bytes);
  /// Makes the database file's size durable. A commit to an empty WAL records that size, and SQLite
  /// refuses every checkpoint if a power cut has then left the file much shorter.
  void sync_size();
  /// Moves the WAL into the database file, so that the next commit starts it afresh.
  void checkpoint();
  /// Writes the WAL over itself. After a failed sync Linux keeps showing the data, but no longer
  /// tries to write it; a checkpoint would then rest on frames that a power cut can take away.
  void rewrite_wal();
  /// It tries a change, and takes it back before anything is written.
  bool is_writable();
  /// Ends a transaction that is still open. Never throws.
  void roll_back();

 private:
  struct Closer {
    void operator()(sqlite3* connection) const;
    void operator()(sqlite3_stmt* statement) const;
  };

  sqlite3* connection() const;

  std::unique_ptr<sqlite3, Closer> connection_;
  std::vector<std::pair<const char*, std::unique_ptr<sqlite3_stmt, Closer>>> statements_;
};

}  // namespace nodelock::local
