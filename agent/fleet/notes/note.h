// What is stored for a note: format 1. Fields are only ever added to it.
#pragma once

#include <optional>
#include <string>

#include "agent/fleet/store/store.h"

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

/// Returns nullopt if the cell has no note, or if the note's deadline has certainly passed. A note
/// that cannot be read has no text, so that a damaged pause is not taken for none.
std::optional<StoredNote> note_in(const store::NoteCell& cell, FleetTime time);
bool is_silent(const store::NoteCell& cell, const StoredNote& note, core::Instant now);
/// Returns whether `old` stays, with its age and its deadline, when `request` posts `note`.
bool stands_against(const StoredNote& old, const StoredNote& note, const Post& request);
/// `suffix` is the note's id and its part, with a NUL between them.
Note shown(std::string_view suffix, const StoredNote& note, core::Instant now);

}  // namespace nodelock::fleet
