// What changes while a node is already leaving.
#include "tests/scenarios/scenario.h"

namespace nodelock::sim {

std::vector<Scenario> about_last_moments() {
  return {
      {"the last look counts the group again",
       [](Scene& node, Scene& other) {
         node.join("db");
         other.join("db");
         other.hardware().sentinel = false;
         other.quietly();
         node.during("the last renewal", [&] {
           other.failing = {"check"};
           other.quietly();
         });
         node.once();
       }},
      {"the last look counts a node with a higher limit that has begun",
       [](Scene& node, Scene& other) {
         node.join("db", 2);
         other.join("db", 2);
         node.during("the last renewal", [&] {
           node.config.groups.front().slots = 1;
           other.quietly();
         });
         node.once();
       }},
      {"the last look takes no stale answer about pauses",
       [](Scene& node, Scene&) {
         node.join("db");
         node.during("the last answer", [&] { node.wait(11s); });
         node.once();
       }},
      {"the last look finds a reboot-delay that has been raised",
       [](Scene& node, Scene&) {
         node.during("the last renewal", [&] { node.config.reboot_delay = 1min; });
         node.once();
       }},
      {"a hold that is lost stops the hooks",
       [](Scene& node, Scene&) {
         node.join("db");
         node.during("pre-reboot/0", [&] { node.force(true, "reboot/db"); });
         node.once();
       }},
      {"a request is dropped if accept-requests is turned off during the hooks",
       [](Scene& node, Scene&) {
         node.join("db");
         node.hardware().sentinel = false;
         node.config.accept_requests = true;
         node.quietly();
         node.request_of_fleet();
         node.during("pre-reboot/0", [&] { node.config.accept_requests = false; });
         node.once();
       }},
      {"an action does not begin after an order that came during its last sync",
       [](Scene& node, Scene&) {
         node.request(true, "restart");
         node.during("the last sync", [&] { node.pause(1h); });
         node.once();
       }},
      {"an action whose lock is lost is stopped, and fails",
       [](Scene& node, Scene&) {
         node.request(true, "restart");
         node.during("hooks/actions/restart", [&] { node.force(false, "reboot"); });
         node.once();
       }},
  };
}

}  // namespace nodelock::sim
