// How a command ended.
#pragma once

#include "cli/reboot/inputs/observations.h"

namespace nodelock::reboot {

struct Exit {
  std::optional<int>
      code;  ///< empty if it was killed or left running; 126 or 127 if it did not start
  std::optional<int> signal;
  std::string text;  ///< "exited with 3", "timed out after 1m", …
  Transcript output;

  bool good() const { return code == 0; }
  void explain(const std::string& status) { text += status.empty() ? "" : ": " + status; }
};

/// `status` is a wait status, or -errno if `program` could not be started.
Exit exit_of(int status, const std::string& program);
Exit unfinished(bool timed_out, Millis timeout);

/// The pipe that a command writes to. It keeps the end of what has come through.
class OutputPipe {
 public:
  /// Begins anew, and returns the end to write to. That is empty, with errno set, on failure.
  Fd open();
  /// Returns all that is in the pipe now. At the end of the output, it closes the pipe.
  std::string read();
  std::string last_lines() const;
  /// Output may have secrets. Only a line that begins with "STATUS=" is meant for everyone.
  const std::string& last_status() const { return status_; }

  Fd fd;

 private:
  std::string tail_;
  std::string status_;
};

}  // namespace nodelock::reboot
