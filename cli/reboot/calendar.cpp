#include "cli/reboot/calendar.h"

#include <algorithm>
#include <array>

#include "protocol/base/failure.h"
#include "protocol/base/text.h"

namespace nodelock::reboot {
namespace {

using SystemTime = cctz::time_point<Seconds>;

constexpr Seconds one_day = 24h;
constexpr Seconds one_week = 7 * one_day;

SystemTime to_system(WallTime at) {
  return SystemTime{std::chrono::floor<Seconds>(at.time_since_epoch())};
}
WallTime to_wall(SystemTime at) { return WallTime{at.time_since_epoch()}; }

std::string lower(std::string_view text) {
  std::string result(trim(text));
  for (char& c : result) c = static_cast<char>(std::tolower(static_cast<unsigned char>(c)));
  return result;
}

std::size_t parse_day(std::string_view text) {
  constexpr std::array<std::string_view, 7> names{"sunday",   "monday", "tuesday", "wednesday",
                                                  "thursday", "friday", "saturday"};
  const std::string word = lower(text);
  for (std::size_t day = 0; day < names.size(); ++day) {
    const auto name = names.at(day);
    if (word == name || word == name.substr(0, 2) || word == name.substr(0, 3) ||
        word == std::to_string(day))
      return day;
  }
  throw Failure(Code::invalid,
                format("'{}' is not a day: write mo, mon or monday, or 0 to 6 from Sunday", text));
}

/// Both sides of `separator`, or `text` twice.
std::pair<std::string_view, std::string_view> range_of(std::string_view text,
                                                       std::string_view separator) {
  const std::size_t at = text.find(separator);
  if (at == std::string_view::npos) return {trim(text), trim(text)};
  return {trim(text.substr(0, at)), trim(text.substr(at + separator.size()))};
}

cctz::civil_day parse_date(std::string_view text) {
  SystemTime midnight;
  if (text.size() > 10 ||
      !cctz::parse("%E4Y-%m-%d", std::string(text), cctz::utc_time_zone(), &midnight)) {
    throw Failure(Code::invalid, format("'{}' is not a date such as 2026-12-20", text));
  }
  return cctz::civil_day(cctz::convert(midnight, cctz::utc_time_zone()));
}

}  // namespace

Days parse_days(std::string_view text) {
  Days days;
  for (const auto item : split(text, ", \t")) {
    const auto [first, last] =
        range_of(item, item.find("..") != std::string_view::npos ? ".." : "-");
    const std::size_t end = parse_day(last);
    for (std::size_t day = parse_day(first); day != end; day = (day + 1) % days.size())
      days.set(day);
    days.set(end);
  }
  if (days.none()) throw Failure(Code::invalid, "no day is given, so the window is empty");
  return days;
}

Seconds parse_time_of_day(std::string_view text) {
  const std::string word = lower(text);
  const bool twelve_hour = word.ends_with("am") || word.ends_with("pm");
  const auto digits = trim(std::string_view(word).substr(0, word.size() - (twelve_hour ? 2 : 0)));
  const auto parts = split(digits, ":");
  std::array<std::int64_t, 3> values{};
  bool good =
      parts.size() <= 3 && std::ssize(parts) == std::count(digits.begin(), digits.end(), ':') + 1;
  for (std::size_t i = 0; good && i < parts.size(); ++i) {
    values.at(i) = parse_number(parts[i]).value_or(99);
    good = values.at(i) < (i == 0 ? 24 : 60) &&
           (parts[i].size() == 2 || (i == 0 && parts[i].size() == 1));
  }
  if (!good || (twelve_hour && (values[0] < 1 || values[0] > 12))) {
    throw Failure(Code::invalid,
                  format("'{}' is not a time such as 21:00, 21:00:30, 21 or 9pm", text));
  }
  if (twelve_hour) values[0] = values[0] % 12 + (word.ends_with("pm") ? 12 : 0);
  return values[0] * 1h + values[1] * 1min + values[2] * 1s;
}

WallTime parse_rfc3339(const std::string& text) {
  SystemTime at;
  if (!cctz::parse("%E4Y-%m-%dT%H:%M:%E*S%Ez", text, cctz::utc_time_zone(), &at)) {
    throw Failure(Code::invalid, format("'{}' is not a time such as 2026-12-20T22:00:00Z", text));
  }
  return to_wall(at);
}

void Calendar::set_zone(const std::string& name) {
  if (!cctz::load_time_zone(name == "Local" ? "localtime" : name, &zone_)) {
    throw Failure(Code::invalid, format("'{}' is not a time zone such as Europe/Berlin", name));
  }
}

void Calendar::add(Days days, Seconds from, Seconds to) {
  for (int day = 0; day < 7; ++day) {
    if (days.test(day)) spans_.push_back({day * one_day + from, day * one_day + to});
  }
}

void Calendar::add_window(std::string_view text) {
  const std::size_t first_digit = std::min(text.find_first_of("0123456789"), text.size());
  const auto days = trim(text.substr(0, first_digit));
  const auto times = text.substr(first_digit);
  if (times.find('-') == std::string_view::npos) {
    throw Failure(Code::invalid,
                  format("'{}' is not a window such as 'Mon..Thu 22:00-02:00'", text));
  }
  const auto [opens, closes] = range_of(times, "-");
  const Seconds from = parse_time_of_day(opens);
  const Seconds to = closes == "24:00" ? one_day : parse_time_of_day(closes);
  if (from == to)
    throw Failure(Code::invalid,
                  format("the window '{}' is empty; a whole day is 00:00-24:00", text));
  add(days.empty() ? Days().set() : parse_days(days), from, to > from ? to : to + one_day);
}

void Calendar::add_kured_window(Days days, Seconds start, Seconds end) {
  add(days, start, start <= end ? end + 1s : one_day);
  if (start > end) add(days, 0s, end + 1s);
}

void Calendar::add_freeze(std::string_view text) {
  const auto [first, last] = range_of(text, "..");
  freezes_.push_back({parse_date(first), parse_date(last)});
  if (freezes_.back().last < freezes_.back().first) {
    throw Failure(Code::invalid, format("the freeze '{}' ends before it starts", text));
  }
}

Seconds Calendar::into_week(WallTime at) const {
  const cctz::civil_second local = cctz::convert(to_system(at), zone_);
  const cctz::civil_second sunday =
      cctz::prev_weekday(cctz::civil_day(local) + 1, cctz::weekday::sunday);
  return Seconds{local - sunday};
}

bool Calendar::is_open(WallTime at) const {
  const Seconds time = into_week(at);
  return spans_.empty() || std::any_of(spans_.begin(), spans_.end(), [&](const Span& span) {
           return (time - span.from + one_week) % one_week < span.to - span.from;
         });
}

std::optional<WallTime> Calendar::next_change(WallTime at) const {
  const bool open = is_open(at);
  // Hop to whichever comes first, an edge of a span or a jump of the local clock. A weekly window
  // that such a jump skips comes back within three weeks.
  for (WallTime hop = to_wall(to_system(at)); hop < at + 3 * one_week;) {
    const Seconds time = into_week(hop);
    Seconds step = one_week;
    for (const Span& span : spans_) {
      for (const Seconds edge : {span.from, span.to})
        step = std::min(step, (edge - time - 1s + one_week) % one_week + 1s);
    }
    WallTime next = hop + step;
    if (const auto offset = zone_.lookup(to_system(hop)).offset;
        zone_.lookup(to_system(next)).offset != offset) {
      for (WallTime before = hop; next - before > 1s;) {
        const WallTime middle = before + std::chrono::floor<Seconds>((next - before) / 2);
        (zone_.lookup(to_system(middle)).offset == offset ? before : next) = middle;
      }
    }
    if (is_open(next) != open) return next;
    hop = next;
  }
  return std::nullopt;
}

std::optional<WallTime> Calendar::next_opening(WallTime at) const {
  const auto change = next_change(at);
  return change && is_open(at) ? next_change(*change) : change;
}

WallTime Calendar::start_of(cctz::civil_day day) const {
  return to_wall(cctz::convert(day, zone_));
}

std::optional<WallTime> Calendar::frozen_until(WallTime at) const {
  for (const Freeze& freeze : freezes_) {
    const WallTime end = start_of(freeze.last + 1);
    if (at >= start_of(freeze.first) && at < end) return frozen_until(end).value_or(end);
  }
  return std::nullopt;
}

std::optional<WallTime> Calendar::next_freeze(WallTime at) const {
  std::optional<WallTime> first;
  for (const Freeze& freeze : freezes_) {
    const WallTime start = start_of(freeze.first);
    if (start > at && (!first || start < *first)) first = start;
  }
  return first;
}

std::string Calendar::show(WallTime at) const {
  return cctz::format("%Y-%m-%dT%H:%M:%S%Ez", to_system(at), zone_);
}

}  // namespace nodelock::reboot
