#include <doctest/doctest.h>

#include "agent/local/timekeeper.h"
#include "protocol/base/duration.h"
#include "protocol/base/failure.h"
#include "protocol/base/text.h"
#include "protocol/wire/frame.h"
#include "tests/sim/local/machine.h"

namespace nodelock {
namespace {

using namespace std::string_view_literals;

TEST_CASE("durations as people write them") {
  const std::initializer_list<std::pair<const char*, Millis>> cases = {
      {"500ms", 500ms},    {"90s", 90s},     {"1.5h", 90min},     {"1h30m", 90min},
      {"1h 30min", 90min}, {"1h0m0s", 1h},   {"2 days", 48h},     {" 010 ", 10s},
      {".25", 250ms},      {"0", 0ms},       {"0.0001", 1ms},     {"0.1h", 6min},
      {"1w", 7 * 24h},     {"0.29s", 290ms}, {"1H 30Min", 90min}, {"5M", 5min}};
  for (const auto& each : cases) CHECK(parse_duration(each.first).count() == each.second.count());
  for (const char* bad : {"", " ", ".", "s", "-1", "+1", "1e3", "1h30", "1 2", "1,5h", "1.2.3s",
                          "0x10", "5 parsecs", "9223372036854775807s", "36500d 1s"}) {
    CAPTURE(bad);
    CHECK_THROWS_AS(parse_duration(bad), Failure);
  }
}

TEST_CASE("durations are shown rounded down") {
  CHECK(format_duration(-1s) == "0s");
  CHECK(format_duration(999999us) == "999ms");
  CHECK(format_duration(2599ms) == "2.5s");
  CHECK(format_duration(750900ms) == "12m30s");
  CHECK(format_duration(1h + 59s) == "1h");
  CHECK(format_duration(30 * 24h + 2h) == "30d2h");
}

TEST_CASE("text") {
  CHECK(is_utf8("añ€😀"));
  for (const char* bad : {"\x80", "\xc0\xaf", "\xe2\x82", "\xed\xa0\x80", "\xf4\x90\x80\x80"})
    CHECK_FALSE(is_utf8(bad));
  const std::string shown = printable("é\x1b[0m\n\xc2\x9b\xff");
  CHECK(shown == "é\\x1b[0m\\n\\u009b\\xff");
  CHECK(printable(shown) == shown);
}

TEST_CASE("a frame of every type is incomplete until its last byte") {
  for (const auto frame :
       {"\x05"sv, "\xc0"sv, "\xa2hi"sv, "\xc4\x01z"sv, "\xc7\x01\x05z"sv, "\xca\0\0\0\0"sv,
        "\xcd\0\0"sv, "\xd3\0\0\0\0\0\0\0\0"sv, "\xd5\x01zz"sv, "\xda\0\x01z"sv, "\x90"sv,
        "\xdc\0\x02\x90\x80"sv, "\xdf\0\0\0\x01\x01\x91\x02"sv}) {
    for (std::size_t size = 0; size < frame.size(); ++size)
      CHECK_FALSE(frame_length(frame.substr(0, size), request_frame));
    CHECK(frame_length(std::string(frame) + "more", request_frame) == frame.size());
  }
}

TEST_CASE("the limits on a frame are exact") {
  CHECK(frame_length(std::string(8, '\x91') + '\x01', request_frame) == 9);
  CHECK_THROWS_AS(frame_length(std::string(9, '\x91'), request_frame), Failure);
  CHECK_FALSE(frame_length("\xda\xff\xfd", request_frame));
  CHECK_THROWS_AS(frame_length("\xda\xff\xfe", request_frame), Failure);
}

TEST_CASE("the time that has passed since the anchor") {
  const WallTime wall{1'790'000'000s};
  const auto passed = [](WallTime anchored, int boots, Micros uptime, WallTime now,
                         Micros began = {}) {
    sim::Machine machine;
    machine.boots = boots;
    machine.booted_at = -uptime;
    machine.began_at = began - uptime;
    machine.wall_error = now.time_since_epoch() - sim::Machine::epoch;
    const local::Timekeeper time(local::Anchor{"0", BootTime{100s}, anchored, 5s}, machine);
    return (time.moment().now.time_since_epoch() - (anchored.time_since_epoch() - 5s)) / 1s;
  };
  CHECK(passed(wall, 0, 130s, wall - 1h) == 30);
  CHECK(passed(wall, 1, 20s, wall + 300s) == 300);
  CHECK(passed(wall, 1, 20s, WallTime{20s}) == 20);
  CHECK(passed(WallTime{100s}, 1, 20s, wall) == 20);
  // A container has moved to a host that has been up for long.
  CHECK(passed(wall, 1, 1000h, wall + 7s) == 7);
  CHECK(passed(wall, 1, 1000h, wall - 1s, 1000h - 2s) == 2);
}

}  // namespace
}  // namespace nodelock
