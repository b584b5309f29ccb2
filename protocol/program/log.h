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

using Logger = std::function<void(Priority, std::string_view)>;

}  // namespace nodelock
