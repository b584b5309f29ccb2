// Debian has no static libfmt, and the client is linked statically.
#define FMT_HEADER_ONLY
#include "protocol/base/text.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <array>
#include <bit>
#include <charconv>
#include <ctime>
#include <random>
#include <system_error>

namespace nodelock {
namespace {

struct Character {
  char32_t value;
  std::size_t bytes;
};

std::optional<Character> first_character(std::string_view text) {
  const auto lead = static_cast<unsigned char>(text.front());
  const auto bytes = static_cast<std::size_t>(std::countl_one(lead));
  if (bytes == 0) return Character{lead, 1};
  if (bytes == 1 || bytes > 4 || bytes > text.size()) return std::nullopt;
  char32_t value = lead & (0x7fU >> bytes);
  for (const unsigned char next : text.substr(1, bytes - 1)) {
    if ((next & 0xc0U) != 0x80) return std::nullopt;
    value = (value << 6U) | (next & 0x3fU);
  }
  constexpr std::array<char32_t, 5> shortest{0, 0, 0x80, 0x800, 0x10000};
  const bool surrogate = value >= 0xd800 && value <= 0xdfff;
  if (value < shortest.at(bytes) || value > 0x10ffff || surrogate) return std::nullopt;
  return Character{value, bytes};
}

bool is_control(char32_t c) { return c < 0x20 || (c >= 0x7f && c <= 0x9f); }

/// Line separators, overrides of the writing direction, and the invisible U+FEFF.
bool misleads(char32_t c) {
  return (c >= 0x2028 && c <= 0x202e) || (c >= 0x2066 && c <= 0x2069) || c == 0xfeff;
}

/// Whether `text` is UTF-8, and all of it that is not printable ASCII passes `test`.
template <class Test>
bool all_characters(std::string_view text, Test test) {
  while (!text.empty()) {
    if (text.front() >= ' ' && text.front() <= '~') {
      text.remove_prefix(1);
      continue;
    }
    const auto c = first_character(text);
    if (!c || !test(c->value)) return false;
    text.remove_prefix(c->bytes);
  }
  return true;
}

}  // namespace

std::string format_arguments(fmt::string_view pattern, fmt::format_args arguments) {
  return fmt::vformat(pattern, arguments);
}

bool is_utf8(std::string_view text) {
  return all_characters(text, [](char32_t) { return true; });
}

bool has_control(std::string_view text) {
  return !all_characters(text, [](char32_t c) { return !is_control(c); });
}

std::string printable(std::string_view text) {
  std::string shown;
  while (!text.empty()) {
    const auto c = first_character(text);
    if (c && c->value == '\n') {
      shown += "\\n";
    } else if (!c || (c->bytes == 1 && is_control(c->value))) {
      shown += format("\\x{:02x}", static_cast<unsigned char>(text.front()));
    } else if (is_control(c->value) || misleads(c->value)) {
      shown += format("\\u{:04x}", static_cast<std::uint32_t>(c->value));
    } else {
      shown += text.substr(0, c->bytes);
    }
    text.remove_prefix(c ? c->bytes : 1);
  }
  return shown;
}

std::string_view trim(std::string_view text) {
  constexpr std::string_view blanks = " \t\r\n";
  text.remove_prefix(std::min(text.find_first_not_of(blanks), text.size()));
  return text.substr(0, text.find_last_not_of(blanks) + 1);
}

std::string lower(std::string_view text) {
  std::string result(text);
  for (char& c : result) c = c >= 'A' && c <= 'Z' ? static_cast<char>(c - 'A' + 'a') : c;
  return result;
}

std::vector<std::string_view> split(std::string_view text, std::string_view separators) {
  std::vector<std::string_view> pieces;
  while (!text.empty()) {
    const std::size_t end = std::min(text.find_first_of(separators), text.size());
    if (end > 0) pieces.push_back(text.substr(0, end));
    text.remove_prefix(std::min(end + 1, text.size()));
  }
  return pieces;
}

std::string joined(const std::vector<std::string>& items, std::string_view separator) {
  return format("{}", fmt::join(items, separator));
}

std::string fingerprint(std::string_view text) {
  const std::vector<unsigned char> bytes(text.begin(), text.end());
  std::array<std::uint32_t, 2> halves{};
  std::seed_seq(bytes.begin(), bytes.end()).generate(halves.begin(), halves.end());
  return format("{:08x}{:08x}", halves[0], halves[1]);
}

bool is_among(std::string_view word, std::string_view words) {
  const auto all = split(words, " ");
  return std::find(all.begin(), all.end(), word) != all.end();
}

std::string_view shortened(std::string_view text, std::size_t most) {
  while (most > 0 && most < text.size() && (text[most] & 0xc0) == 0x80) --most;
  return text.substr(0, most);
}

std::optional<std::int64_t> parse_number(std::string_view text) {
  std::int64_t number = 0;
  const char* end = text.data() + text.size();
  const auto [stop, error] = std::from_chars(text.data(), end, number);
  if (error != std::errc{} || stop != end || text.starts_with('-')) return std::nullopt;
  return number;
}

std::string format_utc(WallTime at, const char* pattern) {
  const std::time_t seconds =
      std::chrono::floor<std::chrono::seconds>(at.time_since_epoch()).count();
  std::tm parts{};
  gmtime_r(&seconds, &parts);
  std::array<char, 64> text{};
  return {text.data(), std::strftime(text.data(), text.size(), pattern, &parts)};
}

std::string errno_text(int number) { return std::generic_category().message(number); }

}  // namespace nodelock
