#include "agent/fleet/record/note.h"

#include "protocol/base/json_fields.h"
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

std::optional<StoredNote> decode_note(const std::string& text) {
  try {
    return parse_stored<StoredNote>(text, note_format);
  } catch (const std::exception&) {
    return std::nullopt;
  }
}

std::optional<StoredNote> note_if_live(const std::string& stored, FleetTime time) {
  StoredNote note = decode_note(stored).value_or(StoredNote{.at = time.now});
  if (note.deadline && *note.deadline <= time.now - time.uncertainty) return std::nullopt;
  return note;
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
