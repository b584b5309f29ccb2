#include <doctest/doctest.h>

#include "agent/server/loop.h"
#include "protocol/os/system.h"

namespace nodelock::agent {
namespace {

TEST_CASE("an alarm rings once, at the last time that it was set to") {
  for (const auto& times : {std::pair(1ms, 30ms), {-1ms, 30ms}, {3600'000ms, 1ms}}) {
    Loop loop;
    std::vector<BootTime> rings;
    bool gave_up = false;
    Alarm alarm(loop, [&] { rings.push_back(boot_now()); });
    Alarm limit(loop, [&] { gave_up = true; });
    const BootTime start = boot_now();
    limit.set(start + 1min);
    alarm.set(start + times.first);
    alarm.set(start + times.second);
    while (rings.empty() && !gave_up) loop.run_once(true);
    loop.run_once(false);
    REQUIRE(rings.size() == 1);
    CHECK((rings.front() >= start + times.second));
  }
}

}  // namespace
}  // namespace nodelock::agent
