#include "protocol/program/config_file.h"

#include "protocol/base/failure.h"
#include "protocol/base/text.h"

namespace nodelock {
namespace {

bool is_quote(char c) { return c == '"' || c == '\''; }

/// Cuts at a '#' that starts a word outside quotes. As in a shell, a quote is one only if it
/// closes.
std::string_view without_comment(std::string_view line) {
  for (std::size_t i = 0; i < line.size(); ++i) {
    if (line[i] == '#' && (i == 0 || trim(line.substr(i - 1, 1)).empty()))
      return trim(line.substr(0, i));
    if (!is_quote(line[i])) continue;
    if (const std::size_t close = line.find(line[i], i + 1); close != std::string_view::npos)
      i = close;
  }
  return line;
}

/// Removes the quoted string that `text` starts with, and returns its inside.
std::optional<std::string_view> take_quoted(std::string_view& text) {
  if (text.empty() || !is_quote(text.front())) return std::nullopt;
  const std::size_t close = text.find(text.front(), 1);
  if (close == std::string_view::npos) return std::nullopt;
  const auto inside = text.substr(1, close - 1);
  text = trim(text.substr(close + 1));
  return inside;
}

/// One quoted string, a list of them, or else the text as it stands: `[ -f x ]` is a command.
std::vector<std::string_view> values_of(std::string_view text) {
  std::string_view rest = text;
  if (const auto inside = take_quoted(rest); inside && rest.empty()) return {*inside};
  if (!text.starts_with('[')) return {text};
  std::vector<std::string_view> items;
  rest = trim(text.substr(1));
  while (const auto item = take_quoted(rest)) {
    items.push_back(*item);
    if (!rest.starts_with(',')) break;
    rest = trim(rest.substr(1));
  }
  return rest == "]" ? items : std::vector{text};
}

}  // namespace

std::vector<std::pair<std::string, std::string>> read_config_lines(std::istream& input) {
  std::vector<std::pair<std::string, std::string>> pairs;
  std::string whole;
  for (int number = 1; std::getline(input, whole); ++number) {
    const std::string_view line = without_comment(trim(whole));
    if (line.empty() || line.starts_with(';')) continue;
    const std::size_t equals = line.find('=');
    const std::string_view key = trim(line.substr(0, equals));
    if (equals == std::string_view::npos || key.empty() || key.starts_with('-') ||
        key.starts_with('+')) {
      throw Failure(Code::config, format("line {}: expected 'key = value', found '{}'", number,
                                         line.substr(0, 80)));
    }
    for (const auto value : values_of(trim(line.substr(equals + 1))))
      pairs.emplace_back(key, value);
  }
  return pairs;
}

}  // namespace nodelock
