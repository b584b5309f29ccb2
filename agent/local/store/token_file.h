// A small file beside the database, with the numbers of the next token and the next event. It is
// written after each commit and never synced, so it can lag behind the database, but cannot be
// ahead of it unless the database has lost commits.
#pragma once

#include <string>

#include "agent/local/store/schema.h"
#include "protocol/os/fd.h"

namespace nodelock::local {

class TokenFile {
 public:
  explicit TokenFile(const std::string& database) : path_(database + "-token") {}

  const std::string& path() const { return path_; }
  /// Only the two numbers are set. If the file cannot be read, they are those of a new database.
  Head read() const;
  /// Makes the file if it is missing. If the disk has no room for it, the agent goes on without the
  /// file.
  void open();
  void write(const Head& head);

 private:
  std::string path_;
  Fd file_;
};

}  // namespace nodelock::local
