#include "agent/fleet/record/note.h"

#include "protocol/base/json_fields.h"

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

}  // namespace nodelock::fleet
