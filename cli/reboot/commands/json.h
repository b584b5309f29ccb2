// The JSON that the commands print.
#pragma once

#include <optional>

#include "cli/common/output.h"

namespace nodelock::reboot {

inline Document unix_ms(std::optional<WallTime> at) {
  return at ? Document(to_millis(at->time_since_epoch()).count()) : Document();
}

template <class Enum>
Document word_or_null(std::optional<Enum> value) {
  return value ? Document(name_of(*value)) : Document();
}

inline Document text_or_null(const std::string& text) {
  return text.empty() ? Document() : Document(text);
}

}  // namespace nodelock::reboot
