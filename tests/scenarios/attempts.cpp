// An attempt on one node, from its locks to their release.
#include "tests/scenarios/scenario.h"

namespace nodelock::sim {

std::vector<Scenario> about_attempts() {
  using reboot::Trigger;
  return {
      {"a reboot from start to end",
       [](Scene& node, Scene&) {
         node.status();
         node.once();
         node.once();
         node.boot();
         node.status();
         node.once();
         node.status();
       }},
      {"the release is delayed after a good reboot",
       [](Scene& node, Scene&) {
         node.config.release_delay = 5min;
         node.quietly();
         node.boot();
         node.once();
       }},
      {"a hook that fails calls the reboot off, and the service backs off",
       [](Scene& node, Scene&) {
         node.failing = {"pre-reboot/0"};
         node.pass(Trigger::period);
         node.pass(Trigger::period);
         node.wait(10min);
         node.pass(Trigger::period);
         node.failing = {};
         node.pass(Trigger::order);
         node.status();
       }},
      {"the lock stays until abort.d has succeeded",
       [](Scene& node, Scene&) {
         node.failing = {"pre-reboot/0", "abort/0"};
         node.pass(Trigger::period);
         node.pass(Trigger::period);
         node.failing = {};
         node.faults.blocked = true;
         node.once();
       }},
      {"a pause stops the hooks",
       [](Scene& node, Scene&) {
         node.during("pre-reboot/0", [&] { node.pause(1h); });
         node.once();
       }},
      {"a cancel stops the hooks",
       [](Scene& node, Scene&) {
         node.hardware().sentinel = false;
         node.request();
         node.during("pre-reboot/0", [&] { node.cancel(); });
         node.once();
       }},
      {"a lost hold stops the hooks",
       [](Scene& node, Scene&) {
         node.during("pre-reboot/0",
                     [&] { node.ask(false, Release{"reboot", {.token = 1}, true}); });
         node.once();
       }},
      {"the end of the coordinator stops the hooks",
       [](Scene& node, Scene&) {
         node.during("pre-reboot/0", [&] { node.terminating = true; });
         node.once();
       }},
      {"the last look asks every condition again",
       [](Scene& node, Scene&) {
         node.during("pre-reboot/0", [&] { node.faults.blocked = true; });
         node.once();
         node.status();
       }},
      {"a crash before the reboot command is aborted",
       [](Scene& node, Scene&) {
         node.during("pre-reboot/0", Scene::crash);
         node.once();
         node.faults.blocked = true;
         node.once();
         node.status();
       }},
      {"a boot during the hooks needs the health check",
       [](Scene& node, Scene&) {
         node.during("pre-reboot/0", Scene::crash);
         node.once();
         node.boot();
         node.once();
       }},
      {"a reboot command that fails releases nothing",
       [](Scene& node, Scene&) {
         node.failing = {"reboot"};
         node.once();
         node.once();
         node.boot();
         node.once();
       }},
      {"if no reboot comes, cancel closes the attempt",
       [](Scene& node, Scene&) {
         node.quietly();
         node.wait(61min);
         node.once();
         node.cancel();
         node.pass(Trigger::closing);
         node.status();
       }},
      {"if no reboot comes, a request tries again",
       [](Scene& node, Scene&) {
         node.quietly();
         node.wait(61min);
         node.quietly();
         node.request();
         node.once();
         node.status();
       }},
      {"a hook that fails after the reboot is tried again",
       [](Scene& node, Scene&) {
         node.quietly();
         node.boot();
         node.failing = {"post-reboot/0"};
         node.pass(Trigger::order);
         node.pass(Trigger::period);
         node.failing = {};
         node.wait(5s);
         node.pass(Trigger::period);
       }},
      {"an unhealthy node keeps its lock, and may be late",
       [](Scene& node, Scene&) {
         node.quietly();
         node.boot();
         node.failing = {"check"};
         node.once();
         node.status();
         node.wait(1h);
         node.failing = {};
         node.once();
         node.status();
       }},
      {"only request --now reboots an unhealthy node",
       [](Scene& node, Scene&) {
         node.quietly();
         node.boot();
         node.failing = {"check"};
         node.quietly();
         node.request();
         node.quietly();
         node.request(true);
         node.once();
         node.status();
       }},
      {"a hold that expires halts the lock, until resume",
       [](Scene& node, Scene&) {
         node.config.on_expiry = rollout::OnLoss::halt;
         node.quietly();
         node.wait(2h);
         node.boot();
         node.once();
         node.request(true);
         node.once();
         node.resume();
         node.quietly();
       }},
      {"an action runs in place of the reboot, and leaves the sentinel",
       [](Scene& node, Scene&) {
         node.request(false, "restart");
         node.once();
         node.status();
       }},
      {"a pause does not stop an action that has begun",
       [](Scene& node, Scene&) {
         node.request(false, "restart");
         node.during("hooks/actions/restart", [&] { node.pause(1h); });
         node.once();
       }},
      {"a failed action waits for resume",
       [](Scene& node, Scene&) {
         node.hardware().sentinel = false;
         node.failing = {"hooks/actions/restart"};
         node.request(false, "restart");
         node.once();
         node.once();
         node.resume();
         node.once();
         node.status();
       }},
      {"an interrupted action runs again only at a new request",
       [](Scene& node, Scene&) {
         node.hardware().sentinel = false;
         node.request(false, "restart");
         node.during("hooks/actions/restart", Scene::crash);
         node.quietly();
         node.once();
         node.request(false, "restart");
         node.once();
       }},
      {"an action that is missing is a failure",
       [](Scene& node, Scene&) {
         node.request(false, "missing");
         node.once();
       }},
      {"--now goes before an older request",
       [](Scene& node, Scene&) {
         node.hardware().sentinel = false;
         node.request(false, "restart");
         node.request(true);
         node.quietly();
         node.boot();
         node.quietly();
         node.wait(1h);
         node.quietly();
       }},
  };
}

}  // namespace nodelock::sim
