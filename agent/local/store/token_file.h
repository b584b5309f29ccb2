// A small file beside the database, with the numbers of the next token and the next event, and
// their checksum. It is written after each commit and never synced, so it can lag behind the
// database, but cannot be ahead of it unless the database has lost commits.
//
// It is written through a mapping. A write() would change the file's times, and the next sync of
// the WAL would pay for that.
#pragma once

#include <memory>
#include <string>

#include "agent/local/store/schema.h"

namespace nodelock::local {

class TokenFile {
 public:
  struct Numbers {
    Token next_token = 1;
    std::int64_t next_seq = 1;
    bool checked = false;  ///< agents of version 0.2 write no checksum
  };

  explicit TokenFile(const std::string& database) : path_(database + "-token") {}

  const std::string& path() const { return path_; }
  /// If the file is missing or damaged, the numbers are those of a new database.
  Numbers read() const;
  /// The next write opens the file again, in case it has been replaced.
  void close() { mapping_.reset(); }
  /// Makes the file if it is missing. If the disk has no room for it, the agent goes on without it.
  void write(const Head& head);

 private:
  struct Unmap {
    void operator()(char* bytes) const;
  };

  void write_and_map(const std::string& text);

  std::string path_;
  std::unique_ptr<char, Unmap> mapping_;
};

}  // namespace nodelock::local
