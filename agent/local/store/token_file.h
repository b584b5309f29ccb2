// A small file beside the database, with the numbers of the next token and the next event, and
// their checksum. It is written after each commit and never synced, so it can lag behind the
// database, but cannot be ahead of it unless the database has lost commits.
#pragma once

#include <string>

#include "agent/local/store/schema.h"
#include "protocol/os/fd.h"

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
  void close() { file_.reset(); }
  /// Makes the file if it is missing. If the disk has no room for it, the agent goes on without it.
  void write(const Head& head);

 private:
  std::string path_;
  Fd file_;
};

}  // namespace nodelock::local
