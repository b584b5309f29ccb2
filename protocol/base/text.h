// Formatting, and keeping users' text harmless wherever it is shown.
#pragma once

#include <fmt/core.h>

#include <algorithm>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "protocol/base/time.h"

namespace nodelock {

/// fmt's engine is compiled once, behind this call, and not in every file that formats.
std::string format_arguments(fmt::string_view pattern, fmt::format_args arguments);

/// An object, not a function: the lookup of a function by its arguments would find std::format too.
inline constexpr struct Format {
  template <class... T>
  std::string operator()(fmt::format_string<T...> pattern, T&&... values) const {
#if FMT_VERSION >= 100000
    return format_arguments(pattern.get(), fmt::make_format_args(values...));
#else
    return format_arguments(pattern, fmt::make_format_args(values...));
#endif
  }
} format;

bool is_utf8(std::string_view text);
/// Returns whether `text` has a C0 or C1 control character, DEL, or a byte that is not UTF-8.
bool has_control(std::string_view text);
/// `text` on one line, with everything that could steer a terminal spelt out as an escape.
/// Applying it twice changes nothing more.
std::string printable(std::string_view text);

std::string_view trim(std::string_view text);
/// `text` with its ASCII letters in lower case.
std::string lower(std::string_view text);
/// The non-empty pieces between any of `separators`.
std::vector<std::string_view> split(std::string_view text, std::string_view separators);
/// `items`, with `separator` between them.
std::string joined(const std::vector<std::string>& items, std::string_view separator = ", ");
/// Returns whether `word` is one of the space-separated `words`.
bool is_among(std::string_view word, std::string_view words);
/// The start of `text`, with at most `most` bytes and no broken character.
std::string_view shortened(std::string_view text, std::size_t most);
/// Decimal digits only: no sign, no octal, no overflow.
std::optional<std::int64_t> parse_number(std::string_view text);

/// Returns 16 hex digits that depend on all of `text`, and are the same in every version.
std::string fingerprint(std::string_view text);

template <class T, class Item>
bool has(const std::vector<T>& items, const Item& item) {
  return std::find(items.begin(), items.end(), item) != items.end();
}

/// `at` in UTC, by a strftime pattern.
std::string format_utc(WallTime at, const char* pattern = "%Y-%m-%d %H:%M:%S UTC");
std::string errno_text(int number);

}  // namespace nodelock
