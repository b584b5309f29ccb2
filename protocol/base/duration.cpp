#include "protocol/base/duration.h"

#include <array>

#include "protocol/base/failure.h"
#include "protocol/base/limits.h"
#include "protocol/base/text.h"

namespace nodelock {
namespace {

struct Unit {
  std::string_view names;
  Millis length;
};

constexpr std::array<Unit, 6> units{{
    {"w week weeks", 7 * 24h},
    {"d day days", 24h},
    {"h hr hrs hour hours", 1h},
    {"m min mins minute minutes", 1min},
    {"s sec secs second seconds", 1s},
    {"ms msec msecs millisecond milliseconds", 1ms},
}};

constexpr std::string_view digits = "0123456789";

std::string_view take(std::string_view& text, std::string_view characters) {
  const auto taken = text.substr(0, text.find_first_not_of(characters));
  text.remove_prefix(taken.size());
  return taken;
}

std::optional<Millis> find_unit(std::string_view word) {
  for (const Unit& unit : units) {
    if (is_among(word, unit.names)) return unit.length;
  }
  return std::nullopt;
}

/// 0.`fraction` of `unit`, rounded up, by long multiplication so that any length is exact.
Millis fraction_of(std::string_view fraction, Millis unit) {
  std::int64_t carry = 0;
  bool inexact = false;
  for (auto digit = fraction.rbegin(); digit != fraction.rend(); ++digit) {
    carry += (*digit - '0') * unit.count();
    inexact = inexact || carry % 10 != 0;
    carry /= 10;
  }
  return Millis{carry + (inexact ? 1 : 0)};
}

}  // namespace

Millis parse_duration(std::string_view text) {
  const auto refuse = [&](std::string_view why) {
    return Failure(Code::invalid, format("'{}' is not a duration: {}", text.substr(0, 80), why));
  };
  const std::string lowered = lower(trim(text));
  std::string_view rest = lowered;
  Millis total{0};
  bool first = true;
  do {
    const auto whole = take(rest, digits);
    std::string_view fraction;
    if (rest.starts_with('.')) {
      rest.remove_prefix(1);
      fraction = take(rest, digits);
    }
    if (whole.empty() && fraction.empty()) throw refuse("write it like 500ms, 90s or 1h30m");
    take(rest, " \t");
    const auto word = take(rest, "abcdefghijklmnopqrstuvwxyz");
    take(rest, " \t");
    const auto unit = first && word.empty() && rest.empty() ? 1s : find_unit(word);
    if (!unit) throw refuse("each number needs one of the units ms, s, m, h, d and w");
    const auto count = whole.empty() ? 0 : parse_number(whole);
    if (!count || *count > limits::duration / *unit) throw refuse("it is over 100 years");
    total += *count * *unit + fraction_of(fraction, *unit);
    if (total > limits::duration) throw refuse("it is over 100 years");
    first = false;
  } while (!rest.empty());
  return total;
}

std::string format_duration(Micros span) {
  const Millis length = std::max(to_millis(span), 0ms);
  if (length == 0ms) return "0s";
  if (length < 1s) return format("{}ms", length.count());
  if (length < 10s && length % 1s >= 100ms) {
    return format("{}.{}s", length / 1s, length % 1s / 100ms);
  }
  if (length < 1min) return format("{}s", length / 1s);
  std::size_t large = 1;  // weeks are read, but days are easier to picture
  while (length < units.at(large).length) ++large;
  const Unit& major = units.at(large);
  const Unit& minor = units.at(large + 1);
  std::string text = format("{}{}", length / major.length, major.names.front());
  if (const auto rest = length % major.length / minor.length; rest > 0) {
    text += format("{}{}", rest, minor.names.front());
  }
  return text;
}

}  // namespace nodelock
