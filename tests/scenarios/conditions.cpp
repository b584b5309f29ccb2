// When a reboot is needed, and when it is allowed.
#include "tests/scenarios/scenario.h"

namespace nodelock::sim {

std::vector<Scenario> about_conditions() {
  using reboot::Trigger;
  return {
      {"no reboot is needed without the sentinel or a request",
       [](Scene& node, Scene&) {
         node.hardware().sentinel = false;
         node.once();
         node.request();
         node.quietly();
         node.boot();
         node.quietly();
         node.once();
       }},
      {"a sentinel that fails is a failure, and failed.d runs once",
       [](Scene& node, Scene&) {
         node.faults.sentinel_fails = true;
         node.once();
         node.once();
       }},
      {"the max-uptime asks for a reboot",
       [](Scene& node, Scene&) {
         node.hardware().sentinel = false;
         node.config.max_uptime = 24h + 2min;
         node.pass(Trigger::period);
         node.wait(2min);
         node.quietly();
       }},
      {"a reboot waits for the window, and --now does not",
       [](Scene& node, Scene&) {
         node.config.calendar.add_window("08:03-09:00");
         node.pass(Trigger::period);
         node.request(true);
         node.quietly();
       }},
      {"the reboot-delay must fit into the window",
       [](Scene& node, Scene&) {
         node.config.calendar.add_window("07:00-08:05");
         node.config.reboot_delay = 10min;
         node.once();
         node.config.reboot_delay = 1min;
         node.once();
       }},
      {"a freeze stops even --now",
       [](Scene& node, Scene&) {
         node.config.calendar.add_freeze("2027-01-15");
         node.request(true);
         node.once();
       }},
      {"a pause stops even --now, until it ends",
       [](Scene& node, Scene&) {
         node.request(true);
         node.pause(1min);
         node.pass(Trigger::order);
         node.wait(1min);
         node.quietly();
       }},
      {"the min-interval counts from the last reboot",
       [](Scene& node, Scene&) {
         node.quietly();
         node.boot();
         node.quietly();
         node.request();
         node.once();
         node.wait(1h);
         node.quietly();
       }},
      {"the jitter delays the start",
       [](Scene& node, Scene&) {
         node.config.jitter = 16min;
         node.pass(Trigger::period);
         node.wait(2min);
         node.quietly();
       }},
      {"a blocker and an inhibitor defer the reboot",
       [](Scene& node, Scene&) {
         node.faults.blocked = true;
         node.once();
         node.faults.inhibited = true;
         node.once();
       }},
      {"a sentinel that no reboot clears is a loop, until resume",
       [](Scene& node, Scene&) {
         node.faults.sentinel_sticks = true;
         node.config.min_interval = 0ms;
         node.config.max_repeats = 2;
         for (int i = 0; i < 2; ++i) {
           node.quietly();
           node.boot();
           node.quietly();
         }
         node.once();
         node.resume();
         node.quietly();
       }},
      {"a clock that is behind opens no window, and fails after an hour",
       [](Scene& node, Scene&) {
         node.config.calendar.add_window("00:00-23:00");
         node.faults.blocked = true;
         node.quietly();
         node.faults.blocked = false;
         node.hardware().wall_offset = -48h;
         node.once();
         node.wait(1h);
         node.once();
         node.resume();
         node.quietly();
       }},
      {"a bad config file starts no reboot, and a recovery goes on",
       [](Scene& node, Scene&) {
         node.hardware().config_bad = true;
         node.once();
         node.hardware().config_bad = false;
         node.quietly();
         node.boot();
         node.hardware().config_bad = true;
         node.once();
       }},
      {"no reboot starts if the state cannot be written",
       [](Scene& node, Scene&) {
         node.faults.disk_full = true;
         node.once();
       }},
      {"a folder of hooks that cannot be read is a failure",
       [](Scene& node, Scene&) {
         node.faults.hooks_unreadable = true;
         node.once();
         node.status();
       }},
      {"the agent must accept the lock-ttl",
       [](Scene& node, Scene&) {
         node.hardware().agent.rules.max_ttl = 10min;
         node.once();
         node.hardware().agent.rules = {};
         node.hardware().agent.rules.policies["reboot"].max_hold = 30min;
         node.once();
       }},
      {"an agent that is away defers the reboot",
       [](Scene& node, Scene&) {
         node.faults.agent_down = true;
         node.once();
       }},
      {"a reboot waits for a short hold, and does not queue behind a long one",
       [](Scene& node, Scene&) {
         node.ask(false, Acquire{.name = "reboot", .owner = "job", .ttl = 90s});
         node.once();
         node.wait(1min);
         node.once();
       }},
      {"a halted lock needs a person",
       [](Scene& node, Scene&) {
         node.ask(
             false,
             Acquire{.name = "reboot", .owner = "job", .ttl = 1s, .on_expiry = OnExpiry::halt});
         node.wait(2s);
         node.once();
       }},
  };
}

}  // namespace nodelock::sim
