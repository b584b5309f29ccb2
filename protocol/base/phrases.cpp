#include "protocol/base/phrases.h"

#include "protocol/base/duration.h"
#include "protocol/base/text.h"

namespace nodelock {

std::string describe(const HoldInfo& hold) {
  return printable(format("{} ({}uid {}, token {}{}) for another {}{}{}", hold.owner,
                          hold.node ? format("node {}, ", *hold.node) : "", hold.uid, hold.token,
                          hold.releasing ? ", releasing" : "", format_duration(hold.remaining),
                          hold.reason.empty() ? "" : ": ", hold.reason));
}

std::string describe_holders(std::span<const HoldInfo> holds, std::size_t count) {
  const HoldInfo& first = holds.front();
  std::string text = format("{} is held", first.name);
  if (first.mode != Mode::exclusive) text += format(" ({})", describe(first.mode, first.slots));
  holds = holds.first(std::min<std::size_t>(holds.size(), 3));
  for (const HoldInfo& hold : holds) {
    text += format("{} by {}", &hold == &first ? "" : ";", describe(hold));
  }
  if (count > holds.size()) text += format("; and by {} more", count - holds.size());
  return text;
}

std::string describe(Mode mode, std::optional<std::int64_t> slots) {
  if (slots) return format("{} slot{}", *slots, *slots == 1 ? "" : "s");
  return std::string(name_of(mode));
}

std::string_view past_tense(EventKind kind) {
  switch (kind) {
    case EventKind::released:
      return "was released";
    case EventKind::revoked:
      return "was revoked";
    case EventKind::process_exited:
      return "ended when its process exited";
    case EventKind::rebooted:
      return "ended when the node rebooted";
    default:
      return name_of(kind);
  }
}

std::string shell_word(std::string_view text) {
  constexpr std::string_view plain =
      "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-./:@";
  if (text.find_first_not_of(plain) == std::string_view::npos) return std::string(text);
  std::string word(1, '\'');
  for (const char c : text) word += c == '\'' ? std::string("'\\''") : std::string(1, c);
  return word + '\'';
}

std::string resume_command(std::string_view name, bool fleet) {
  return format("nodelock {}resume {}{}", fleet ? "--fleet " : "",
                name.starts_with('-') ? "-- " : "", shell_word(name));
}

}  // namespace nodelock
