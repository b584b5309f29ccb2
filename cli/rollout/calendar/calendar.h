// When a reboot may start: weekly or monthly windows, and frozen dates, by the clock of one time
// zone.
#pragma once

#include <cctz/civil_time.h>
#include <cctz/time_zone.h>

#include <bitset>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "protocol/base/time.h"

namespace nodelock::rollout {

using Days = std::bitset<7>;  ///< from Sunday
/// Which of a month's Tuesdays, say: bits 1 to 5 count from the first, and bit 0 is the last.
using Weeks = std::bitset<6>;
using Seconds = std::chrono::seconds;

// These throw Failure(invalid), which names what was wrong.
/// `mon,tu,Wednesday,4`, or ranges such as `Fri..Mon`.
Days parse_days(std::string_view text);
/// `21:00`, `21:00:30`, `21`, `9pm` or `09:00pm`.
Seconds parse_time_of_day(std::string_view text);
WallTime parse_rfc3339(const std::string& text);

class Calendar {
 public:
  cctz::time_zone zone() const { return zone_; }
  void set_zone(cctz::time_zone zone) { zone_ = zone; }

  // These throw Failure(invalid) too.
  /// `Mon..Thu 22:00-02:00`, `Fri 22:00-Mon 06:00`, `Fri 02:00 2h`, `2nd Tue 22:00-02:00` or
  /// `Sat after 2nd Tue 01:00-05:00`. A
  /// window belongs to the day on which it opens, and excludes its end.
  void add_window(std::string_view text);
  /// As kured has it: the end is included, and over midnight each part goes by its own day.
  void add_kured_window(Days days, Seconds start, Seconds end);
  /// `2026-12-20..2027-01-03`, both days included, or one day.
  void add_freeze(std::string_view text);

  bool has_windows() const { return !spans_.empty(); }
  bool has_freezes() const { return !freezes_.empty(); }

  /// Without windows, the calendar is always open.
  bool is_open(WallTime at) const;
  /// The first moment after `at` when is_open() changes, if it ever does.
  std::optional<WallTime> next_change(WallTime at) const;
  std::optional<WallTime> next_opening(WallTime at) const;
  std::optional<WallTime> last_opening(WallTime at) const;

  /// If `at` is frozen: until when.
  std::optional<WallTime> frozen_until(WallTime at) const;
  std::optional<WallTime> next_freeze(WallTime at) const;

  /// RFC 3339, in the zone.
  std::string show(WallTime at) const;

 private:
  /// Part of the week by the local clock, from Sunday 00:00. It may run over into the next week.
  struct Span {
    Seconds from;
    Seconds to;
    Weeks weeks;         ///< in which it opens,
    int days_later = 0;  ///< or in which the day lies that it follows by this many days
  };
  struct Freeze {
    cctz::civil_day first;
    cctz::civil_day last;
  };

  void add(Days days, Seconds from, Seconds to, Weeks weeks = Weeks().set(),
           std::optional<int> after_day = {});
  void count_entry();
  Seconds into_week(WallTime at) const;
  WallTime start_of(cctz::civil_day day) const;

  cctz::time_zone zone_;
  int entries_ = 0;
  std::vector<Span> spans_;
  std::vector<Freeze> freezes_;
};

}  // namespace nodelock::rollout
