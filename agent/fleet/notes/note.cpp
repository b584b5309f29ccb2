#include "agent/fleet/notes/note.h"

#include "protocol/base/json_fields.h"
#include "protocol/base/limits.h"
#include "protocol/base/text.h"

namespace nodelock::fleet {

constexpr int note_format = 1;

void fields(Is<StoredNote> auto& m, auto&& field) {
  field("text", m.text);
  field("node", m.node);
  field("uid", m.uid);
  field("at_us", m.at);
  field("deadline_us", m.deadline);
  field("silent_after_ms", m.silent_after);
}

std::string encode(const StoredNote& note) { return stored_text(note, note_format); }

std::optional<StoredNote> note_in(const store::NoteCell& cell, FleetTime time) {
  if (cell.bytes.empty()) return std::nullopt;
  StoredNote note;
  try {
    note = parse_stored<StoredNote>(cell.bytes, note_format);
  } catch (const std::exception&) {
    note = {.at = time.now};
  }
  if (cell.touched_at && is_silent(cell, note, time.now))
    note.deadline = *cell.touched_at + *note.silent_after + limits::keep_silent_note;
  if (note.deadline && *note.deadline <= time.now - time.uncertainty) return std::nullopt;
  return note;
}

bool is_silent(const store::NoteCell& cell, const StoredNote& note, core::Instant now) {
  if (!note.silent_after) return false;
  return cell.touched_at ? *cell.touched_at + *note.silent_after <= now : !cell.has_sign_of_life;
}

bool stands_against(const StoredNote& old, const StoredNote& note, const Post& request) {
  if (request.unless_longer) return old.deadline > note.deadline;
  return old.text == note.text && old.node == note.node && old.silent_after == note.silent_after &&
         old.deadline.has_value() == note.deadline.has_value();
}

Note shown(std::string_view suffix, const StoredNote& note, core::Instant now) {
  const std::size_t end = std::min(suffix.find('\0'), suffix.size());
  Note result{printable(suffix.substr(0, end)),
              printable(suffix.substr(std::min(end + 1, suffix.size()))),
              note.text,
              note.node,
              note.uid,
              std::max(to_millis(now - note.at), 0ms)};
  if (note.deadline) result.remaining = std::max(to_millis(*note.deadline - now), 1ms);
  return result;
}

}  // namespace nodelock::fleet
