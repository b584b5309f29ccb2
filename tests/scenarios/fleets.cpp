// Nodes that take turns.
#include "tests/scenarios/scenario.h"

namespace nodelock::sim {

std::vector<Scenario> about_fleets() {
  using reboot::Trigger;
  return {
      {"a node takes its lock and its slot, and posts its row",
       [](Scene& node, Scene&) {
         node.join("db");
         node.config.slot_release_delay = 5min;
         node.once();
         node.boot();
         node.once();
       }},
      {"a node waits for the slot of another",
       [](Scene& node, Scene& other) {
         node.join("db");
         other.join("db");
         other.quietly();
         node.once();
         other.boot();
         other.quietly();
         node.quietly();
       }},
      {"two slots let two nodes go",
       [](Scene& node, Scene& other) {
         node.join("db", 2);
         other.join("db", 2);
         other.quietly();
         node.quietly();
       }},
      {"a node does not pass its own lower limit",
       [](Scene& node, Scene& other) {
         node.join("db");
         other.join("db", 2);
         other.quietly();
         node.once();
       }},
      {"a node takes a slot in every group, or in none",
       [](Scene& node, Scene& other) {
         node.join("db");
         node.join("rack");
         other.join("rack");
         other.quietly();
         node.once();
       }},
      {"under keep, a node that is lost keeps its slot",
       [](Scene& node, Scene& other) {
         node.join("db");
         other.join("db");
         other.quietly();
         node.wait(2h);
         node.config.on_expiry = rollout::OnLoss::keep;
         node.once();
         node.config.on_expiry = rollout::OnLoss::free;
         node.quietly();
       }},
      {"under halt, a node that is lost halts its group",
       [](Scene& node, Scene& other) {
         node.join("db");
         other.join("db");
         other.config.on_expiry = rollout::OnLoss::halt;
         other.quietly();
         node.wait(2h);
         node.once();
         other.resume_fleet();
         other.boot();
         other.quietly();
         other.once();
         node.quietly();
       }},
      {"a pause of the fleet defers a node, and stops its hooks",
       [](Scene& node, Scene&) {
         node.join("db");
         node.pause_fleet(1min);
         node.once();
         node.wait(1min);
         node.config.reboot_delay = 1min;
         node.during("pre-reboot/0", [&] { node.pause_fleet(1h); });
         node.once();
       }},
      {"an admin's shared hold is a pause",
       [](Scene& node, Scene&) {
         node.join("db");
         node.ask(true, Acquire{.name = "reboot", .owner = "job", .mode = Mode::shared});
         node.once();
       }},
      {"a node that cannot ask the fleet does not reboot",
       [](Scene& node, Scene&) {
         node.join("db");
         node.faults.cut_off = true;
         node.once();
       }},
      {"a node goes after its canary has looked, rebooted and soaked",
       [](Scene& node, Scene& other) {
         node.join("web");
         node.config.after = {"canary"};
         node.once();
         other.join("canary");
         other.config.soak = 20s;
         other.pass(Trigger::order);
         node.once();
         other.boot();
         other.once();
         node.quietly();
       }},
      {"a canary that has failed holds the others back",
       [](Scene& node, Scene& other) {
         node.join("web");
         node.config.after = {"canary"};
         other.join("canary");
         other.quietly();
         other.boot();
         other.failing = {"check"};
         other.quietly();
         node.once();
       }},
      {"a check that fails during the soak makes the node unhealthy",
       [](Scene& node, Scene&) {
         node.join("db");
         node.config.soak = 1min;
         node.quietly();
         node.boot();
         node.during("healthy/0", [&] { node.failing = {"check"}; });
         node.once();
       }},
      {"a request of the fleet needs accept-requests, and is carried out once",
       [](Scene& node, Scene&) {
         node.join("db");
         node.hardware().sentinel = false;
         node.quietly();
         node.request_of_fleet(true);
         node.once();
         node.config.accept_requests = true;
         node.quietly();
         node.boot();
         node.quietly();
         node.once();
       }},
      {"a boot meets a request of the fleet",
       [](Scene& node, Scene&) {
         node.join("db");
         node.hardware().sentinel = false;
         node.config.accept_requests = true;
         node.quietly();
         node.request_of_fleet();
         node.boot();
         node.once();
       }},
      {"resume --all accepts a failed action",
       [](Scene& node, Scene&) {
         node.join("db");
         node.hardware().sentinel = false;
         node.config.accept_requests = true;
         node.failing = {"hooks/actions/restart"};
         node.quietly();
         node.resume_fleet();
         node.wait(1min);
         node.request_of_fleet(false, "restart");
         node.once();
         node.once();
         node.resume_fleet();
         node.once();
       }},
  };
}

}  // namespace nodelock::sim
