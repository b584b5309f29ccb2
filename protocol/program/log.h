// Messages for people: lines on stderr.
#pragma once

#include <cstdint>
#include <functional>
#include <string_view>

namespace nodelock {

/// syslog's numbers.
enum class Priority : std::uint8_t { error = 3, warning = 4, info = 6 };

/// Writes one line, whatever `message` holds, with a priority prefix if stderr is the journal.
void log(Priority priority, std::string_view message);

/// Adds bytes as they are, such as the output of a hook.
void log_bytes(std::string_view bytes);

/// While this lives, the log never waits for its reader. What stderr does not take is kept, up to a
/// limit. In the end, a child process waits with the rest.
class LogBacklog {
 public:
  LogBacklog();
  LogBacklog(const LogBacklog&) = delete;
  LogBacklog& operator=(const LogBacklog&) = delete;
  ~LogBacklog();

  /// Writes as much as stderr takes now. Returns whether some is left.
  static bool drain();
};

using Logger = std::function<void(Priority, std::string_view)>;

}  // namespace nodelock
