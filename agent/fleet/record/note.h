// What is stored for a note: format 1. Fields are only ever added to it.
#pragma once

#include <optional>
#include <string>

#include "agent/core/lock.h"

namespace nodelock::fleet {

struct StoredNote {
  std::string text;
  std::string node;
  std::int64_t uid = 0;
  core::Instant at;
  std::optional<core::Instant> deadline;
  std::optional<Millis> silent_after;
};

std::string encode(const StoredNote& note);
/// Returns nullopt if the text is damaged, or in a later format.
std::optional<StoredNote> decode_note(const std::string& text);

}  // namespace nodelock::fleet
