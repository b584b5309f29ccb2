// The line between `nodelock` and the two processes that it starts: the keeper and the guardian.
#pragma once

#include <sys/types.h>

#include <cstdint>
#include <optional>

namespace nodelock::cli {

/// What `nodelock` sends to the guardian.
struct Relay {
  int signal = 0;
  bool reached_group = false;  ///< the kernel sent it to the whole process group
};

/// What `nodelock` gets back, once.
struct Report {
  enum class Kind : std::uint8_t {
    done,
    stays_on,  ///< the hold is kept for what the command has left behind
    guardian_killed,
    guardian_killed_and_stuck,  ///< some of the command's processes could not be ended
  };

  Kind kind = Kind::done;
  int status = 0;  ///< the wait status that `nodelock` is to end with
};

/// `nodelock`, as the keeper and the guardian see it.
class Caller {
 public:
  Caller(pid_t pid, int socket) : pid_(pid), socket_(socket) {}

  /// Returns 0 once the caller has died or has had its report.
  pid_t pid() const { return pid_; }
  /// Call receive() when this is readable.
  int descriptor() const { return pid_ != 0 ? socket_ : -1; }
  /// Returns nullopt if the caller has died.
  std::optional<Relay> receive();
  /// Only the first report is sent.
  void report(Report report);

 private:
  pid_t pid_;
  int socket_;
};

/// Replaces the inherited descriptors with /dev/null. Whoever started `nodelock` may be reading a
/// pipe to its end.
void give_up_inherited_descriptors();

}  // namespace nodelock::cli
