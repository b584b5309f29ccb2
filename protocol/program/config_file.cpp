#include "protocol/program/config_file.h"

#include <algorithm>
#include <cerrno>

#include "protocol/base/failure.h"
#include "protocol/base/limits.h"
#include "protocol/base/text.h"
#include "protocol/os/system.h"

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
  // Read as a list, `[ "$(command)" ]` would have the command's output run.
  const bool is_shell_test = items.size() == 1 && trim(text.substr(1, 1)).empty() &&
                             trim(text.substr(text.size() - 2, 1)).empty() &&
                             text.find_first_of("$`") != std::string_view::npos;
  return rest == "]" && !is_shell_test ? items : std::vector{text};
}

/// Text that is pasted from a web page has no-break spaces. In quotes they may be meant.
std::string with_plain_spaces(std::string line) {
  constexpr std::string_view no_break_space = "\xc2\xa0";
  if (std::any_of(line.begin(), line.end(), is_quote)) return line;
  for (std::size_t at = 0; (at = line.find(no_break_space, at)) != std::string::npos;) {
    line.erase(at, 1);
    line[at] = ' ';
  }
  return line;
}

ConfigLine parse_line(int number, std::string_view line) {
  const std::size_t equals = line.find('=');
  std::string key = lower(trim(line.substr(0, equals)));
  if (equals == std::string_view::npos || key.empty() || key.starts_with('-') ||
      key.starts_with('+')) {
    return {.number = number,
            .fault = format("expected 'key = value' in the line that begins with '{}'",
                            shortened(line.substr(0, line.find_first_of(" \t")), 80))};
  }
  std::replace(key.begin(), key.end(), '_', '-');
  const auto values = values_of(trim(line.substr(equals + 1)));
  return {number, std::move(key), {values.begin(), values.end()}};
}

}  // namespace

std::vector<ConfigLine> read_config_lines(std::string_view text) {
  constexpr std::string_view byte_order_mark = "\xef\xbb\xbf";
  std::vector<ConfigLine> lines;
  for (int number = 1; !text.empty(); ++number) {
    std::string_view whole = text.substr(0, text.find('\n'));
    text.remove_prefix(std::min(whole.size() + 1, text.size()));
    if (whole.starts_with(byte_order_mark)) whole.remove_prefix(byte_order_mark.size());
    whole = trim(whole);
    if (whole.find('\0') != std::string_view::npos || whole.starts_with("\xff\xfe")) {
      lines.push_back(
          {.number = number, .fault = "the file is UTF-16 or has a NUL byte; save it as UTF-8"});
      break;
    }
    if (whole.find('\r') != std::string_view::npos) {
      lines.push_back({.number = number,
                       .fault = "the line has a bare CR; save the file with LF or CRLF line ends"});
    }
    for (const auto part : split(whole, "\r")) {
      const std::string plain = with_plain_spaces(std::string(part));
      const std::string_view line = without_comment(trim(plain));
      if (!line.empty() && !line.starts_with(';')) lines.push_back(parse_line(number, line));
    }
  }
  return lines;
}

std::string read_config_text(const std::string& path, bool required) {
  const auto text = read_file(path, limits::config_bytes);
  if (!text && errno == ENOENT && !required) return "";
  if (!text) throw Failure(Code::config, format("{}: {}", path, errno_text(errno)));
  if (text->size() > limits::config_bytes) {
    throw Failure(Code::config, format("{}: the file is larger than 1 MiB", path));
  }
  return *text;
}

}  // namespace nodelock
