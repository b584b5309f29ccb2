#include "cli/rollout/calendar/calendar.h"

#include <algorithm>
#include <array>
#include <bit>

#include "protocol/base/duration.h"
#include "protocol/base/failure.h"
#include "protocol/base/text.h"

namespace nodelock::rollout {
namespace {

using SystemTime = cctz::time_point<Seconds>;

constexpr Seconds one_day = 24h;
constexpr Seconds one_week = 7 * one_day;

SystemTime to_system(WallTime at) {
  return SystemTime{std::chrono::floor<Seconds>(at.time_since_epoch())};
}
WallTime to_wall(SystemTime at) { return WallTime{at.time_since_epoch()}; }

std::size_t parse_day(std::string_view text) {
  constexpr std::array<std::string_view, 7> names{"sunday",   "monday", "tuesday", "wednesday",
                                                  "thursday", "friday", "saturday"};
  const std::string word = lower(trim(text));
  const auto number = parse_number(word.starts_with('+') ? word.substr(1) : word);
  for (std::size_t day = 0; day < names.size(); ++day) {
    if ((word.size() >= 2 && names.at(day).starts_with(word)) || number == static_cast<int>(day))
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

/// kured takes a fraction after the seconds, and ignores it.
std::string_view without_fraction(std::string_view time) {
  const std::size_t point = time.find_first_of(".,");
  const bool has_fraction = point != std::string_view::npos &&
                            parse_number(time.substr(point + 1)) &&
                            std::count(time.begin(), time.end(), ':') == 2;
  return has_fraction ? time.substr(0, point) : time;
}

/// The days that `text` starts with, and the rest from its first digit on.
std::pair<std::string_view, std::string_view> days_and_time(std::string_view text) {
  const std::size_t first_digit = std::min(text.find_first_of("0123456789"), text.size());
  return {trim(text.substr(0, first_digit)), text.substr(first_digit)};
}

/// Splits `02:00 2h` or `2 am 90 min` into the time of day and the length.
std::pair<std::string_view, std::string_view> time_and_length(std::string_view text) {
  const std::size_t length = text.find_first_of("0123456789", text.find_first_of(" \t"));
  if (length == std::string_view::npos) return {text, ""};
  return {text.substr(0, length), text.substr(length)};
}

/// From Sunday 00:00 to the start of the only one of `days`.
Seconds start_of_only(Days days) {
  if (days.count() != 1) {
    throw Failure(
        Code::invalid,
        "a window that names its closing day opens on one day, as in 'Fri 22:00-Mon 06:00'");
  }
  return std::countr_zero(days.to_ulong()) * one_day;
}

/// Returns how long a window lasts that opens on `days` at `from`, and `closes` as `02:00` or `Mon
/// 06:00`.
Seconds length_until(Days days, Seconds from, std::string_view closes) {
  const auto [closing_day, time] = days_and_time(closes);
  const Seconds to = time == "24:00" ? one_day : parse_time_of_day(time);
  if (closing_day.empty()) return to >= from ? to - from : to - from + one_day;
  const Seconds length = start_of_only(parse_days(closing_day)) + to - start_of_only(days) - from;
  return length >= 0s ? length : length + one_week;
}

/// In `10-11pm`, an hour without am or pm was probably not meant by the 24-hour clock.
bool is_half_twelve_hour(std::string_view opens, std::string_view closes) {
  const auto has_half = [](std::string_view time) { return lower(time).ends_with('m'); };
  const std::string_view bare = has_half(opens) ? closes : opens;
  if (has_half(opens) == has_half(closes) || bare.starts_with('0') || bare == "24:00") return false;
  const Seconds length = (parse_time_of_day(closes) - parse_time_of_day(opens) + one_day) % one_day;
  return parse_time_of_day(bare) < 13h && length > 12h;
}

/// Returns the bit of Weeks that a word such as `2nd`, `second` or `last` stands for.
std::optional<std::size_t> week_named(std::string_view word) {
  constexpr std::array<std::string_view, 6> names{"last",      "1st first",  "2nd second",
                                                  "3rd third", "4th fourth", "5th fifth"};
  for (std::size_t week = 0; week < names.size(); ++week) {
    if (is_among(lower(word), names.at(week))) return week;
  }
  return std::nullopt;
}

/// Removes the words for weeks, as in `1st,3rd`, from the start of `text`.
Weeks take_weeks(std::string_view& text) {
  Weeks weeks;
  for (const std::string_view word : split(text, ", \t")) {
    const auto week = week_named(word);
    if (!week) break;
    if (weeks.any() && *week == 0 && !trim(text).starts_with(',')) {
      throw Failure(Code::invalid,
                    "a window cannot count from the end of the month; for two weeks, "
                    "put a comma between them, as in '2nd,last Fri'");
    }
    weeks.set(*week);
    text.remove_prefix(word.data() + word.size() - text.data());
  }
  return weeks;
}

bool falls_in(Weeks weeks, cctz::civil_day day) {
  const bool is_last = (day + 7).month() != day.month();
  return weeks.test((day.day() + 6) / 7) || (is_last && weeks.test(0));
}

}  // namespace

Days parse_days(std::string_view text) {
  Days days;
  for (const auto item : split(text, ", \t[]\"'")) {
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
  const std::string word = lower(trim(text));
  const bool twelve_hour = word.ends_with("am") || word.ends_with("pm");
  const auto digits =
      without_fraction(trim(std::string_view(word).substr(0, word.size() - (twelve_hour ? 2 : 0))));
  const auto parts = split(digits, ":");
  std::array<std::int64_t, 3> values{};
  bool good =
      parts.size() <= 3 && std::ssize(parts) == std::count(digits.begin(), digits.end(), ':') + 1;
  for (std::size_t i = 0; good && i < parts.size(); ++i) {
    values.at(i) = parse_number(parts[i]).value_or(99);
    good = values.at(i) < (i == 0 ? 24 : 60) &&
           (parts[i].size() == 2 || (i == 0 && parts[i].size() == 1));
  }
  if (!good || (twelve_hour && values[0] > 12)) {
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

void Calendar::count_entry() {
  constexpr int most_entries = 1000;
  if (++entries_ > most_entries)
    throw Failure(Code::invalid,
                  format("there are more than {} windows and freezes", most_entries));
}

void Calendar::add(Days days, Seconds from, Seconds to, Weeks weeks, std::optional<int> after_day) {
  for (int day = 0; day < 7; ++day) {
    const int days_later = after_day ? (day - *after_day + 6) % 7 + 1 : 0;
    if (days.test(day))
      spans_.push_back({day * one_day + from, day * one_day + to, weeks, days_later});
  }
}

void Calendar::add_window(std::string_view text) {
  const auto refuse = [&](std::string_view why) {
    return Failure(Code::invalid, format("the window '{}' {}", text, why));
  };
  count_entry();
  constexpr std::string_view after = " after ";
  const std::size_t after_at = lower(text).find(after);
  const bool follows_a_day = after_at != std::string::npos;
  std::string_view weekly = follows_a_day ? text.substr(after_at + after.size()) : text;
  const Weeks weeks = take_weeks(weekly);
  const auto [day_names, times] = days_and_time(trim(weekly));
  if (weeks.any() && day_names.empty()) throw refuse("names no day, as '2nd Tue 22:00-02:00' does");
  const bool has_end = times.find('-') != std::string_view::npos;
  const auto [opens, rest] = has_end ? range_of(times, "-") : time_and_length(times);
  if (rest.empty())
    throw refuse("is not like 'Mon..Thu 22:00-02:00', 'Fri 22:00-Mon 06:00' or '2nd Fri 02:00 2h'");
  if (!has_end && parse_number(rest)) throw refuse("has a length without a unit, such as h or m");

  if (has_end && days_and_time(rest).first.empty() && is_half_twelve_hour(opens, rest))
    throw refuse("has am or pm on only one side; put it on both, as in 10pm-11pm");

  Days days = day_names.empty() ? Days().set() : parse_days(day_names);
  std::optional<int> after_day;
  if (follows_a_day) {
    if (weeks.none() || days.count() != 1)
      throw refuse("is not like 'Sat after 2nd Tue 01:00-05:00'");
    after_day = std::countr_zero(days.to_ulong());
    days = parse_days(text.substr(0, after_at));
  }
  const Seconds from = parse_time_of_day(opens);
  const Seconds length =
      has_end ? length_until(days, from, rest) : std::chrono::floor<Seconds>(parse_duration(rest));
  if (length == 0s) throw refuse("is empty; a whole day is 00:00-24:00");
  if (length > one_week) throw refuse("is longer than a week");
  add(days, from, from + length, weeks.any() ? weeks : ~weeks, after_day);
}

void Calendar::add_kured_window(Days days, Seconds start, Seconds end) {
  add(days, start, start <= end ? end + 1s : one_day);
  if (start > end) add(days, 0s, end + 1s);
}

void Calendar::add_freeze(std::string_view text) {
  count_entry();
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
  const cctz::civil_second local = cctz::convert(to_system(at), zone_);
  return spans_.empty() || std::any_of(spans_.begin(), spans_.end(), [&](const Span& span) {
           const Seconds open_for = (time - span.from + one_week) % one_week;
           return open_for < span.to - span.from &&
                  falls_in(span.weeks, cctz::civil_day(local - open_for.count()) - span.days_later);
         });
}

std::optional<WallTime> Calendar::next_change(WallTime at) const {
  if (spans_.empty()) return std::nullopt;
  const bool open = is_open(at);
  // Hop to whichever comes first, an edge of a span or a jump of the local clock. A weekly window
  // that such a jump skips comes back within three weeks, and a fifth Tuesday within a year.
  const bool is_weekly =
      std::all_of(spans_.begin(), spans_.end(), [](const Span& span) { return span.weeks.all(); });
  for (WallTime hop = to_wall(to_system(at)); hop < at + (is_weekly ? 3 : 53) * one_week;) {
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

std::optional<WallTime> Calendar::last_opening(WallTime at) const {
  std::optional<WallTime> last;
  for (Seconds back = 3h; !last && back < 2 * one_week; back *= 2) {
    for (auto opening = next_opening(at - back); opening && *opening <= at;
         opening = next_opening(*opening)) {
      last = opening;
    }
  }
  return last;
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

}  // namespace nodelock::rollout
