// The lock of flock(1) on a file, which `run` takes too if a lock's name is a path.
#pragma once

#include <sys/stat.h>

#include <functional>
#include <optional>
#include <string>

#include "protocol/base/messages.h"
#include "protocol/os/fd.h"

namespace nodelock::cli {

class LockedFile {
 public:
  /// Opens the file that `name` stands for, and does not lock it yet. Returns nullopt if `name` is
  /// only a name. Throws Failure if other programs could lock the file, and this one cannot.
  static std::optional<LockedFile> named(const std::string& name);

  /// It is the same for every spelling of one file.
  std::pair<dev_t, ino_t> identity() const { return {status_.st_dev, status_.st_ino}; }

  /// Returns false if the file is busy. Throws Failure if it cannot be locked at all.
  bool try_lock(bool shared);
  /// Queues for the lock among flock's own waiters, for as long as `await` takes. `await` gets a
  /// descriptor that is readable once the wait is over. Call try_lock() for the result.
  void queue(bool shared, const std::function<void(int)>& await) const;
  /// The refusal for a file that is busy, with the holders that /proc shows.
  Error busy() const;
  /// It unlocks the file for every process that has inherited it.
  void unlock() const;

 private:
  LockedFile(std::string name, Fd file);

  std::string name_;
  Fd file_;
  struct stat status_{};
};

}  // namespace nodelock::cli
