// Which nodes count as in service, and what becomes of requests.
#include "tests/scenarios/scenario.h"

namespace nodelock::sim {
namespace {

/// The node needs nothing, obeys requests, and has a row.
void settle(Scene& node, const std::string& group) {
  node.join(group);
  node.hardware().sentinel = false;
  node.config.accept_requests = true;
  node.config.on_expiry = rollout::OnLoss::keep;
  node.config.lock_wait = 0ms;
  node.quietly();
}

/// `node` needs a reboot, and goes after `canary`.
void follow(Scene& node, Scene& canary) {
  settle(canary, "canary");
  node.config.after = {"canary"};
  settle(node, "web");
  node.hardware().sentinel = true;
}

}  // namespace

std::vector<Scenario> about_service() {
  using reboot::Trigger;
  using rollout::OrderKind;
  return {
      {"a node that fails its checks uses a slot, and may take its own turn",
       [](Scene& node, Scene& other) {
         settle(node, "db");
         other.failing = {"check"};
         settle(other, "db");
         node.hardware().sentinel = other.hardware().sentinel = true;
         node.once();
         node.table();
         other.quietly();
       }},
      {"a node that is down does not skip the count",
       [](Scene& node, Scene& other) {
         node.failing = other.failing = {"check"};
         settle(node, "db");
         settle(other, "db");
         node.request(true);
         node.once();
       }},
      {"a stopped service uses a slot, and an excuse lasts only until it is back",
       [](Scene& node, Scene& other) {
         settle(node, "db");
         settle(other, "db");
         node.hardware().sentinel = true;
         for (int stops = 0; stops < 2; ++stops) {
           other.terminating = true;
           other.pass(Trigger::order);
           node.status();
           if (stops > 0) return;
           other.excuse(24h);
           node.table();
           node.status();
           other.quietly();
         }
       }},
      {"a node that changes its group while it is down counts in the old one",
       [](Scene& node, Scene& other) {
         settle(node, "db");
         other.join("db");
         other.quietly();
         other.wait(2h);
         other.boot();
         other.config.groups = {{"web"}};
         other.failing = {"check"};
         other.quietly();
         node.hardware().sentinel = true;
         node.once();
       }},
      {"a canary that is booted by hand is checked and soaked",
       [](Scene& node, Scene& other) {
         follow(node, other);
         other.config.soak = 20s;
         other.boot();
         other.during("check", [&] { node.once(); });
         other.once();
         node.quietly();
         other.status();
       }},
      {"a canary that crashes in its drain is checked and soaked",
       [](Scene& node, Scene& other) {
         follow(node, other);
         other.config.soak = 20s;
         other.hardware().sentinel = true;
         other.during("pre-reboot/0", Scene::crash);
         other.once();
         other.boot();
         other.once();
       }},
      {"a node that comes back without its state finishes its attempt",
       [](Scene& node, Scene&) {
         settle(node, "db");
         const auto request = node.request_of_fleet();
         node.quietly();
         node.boot();
         node.lose_state();
         node.once();
         node.follow(request);
       }},
      {"an action does not run again because the state is lost",
       [](Scene& node, Scene&) {
         settle(node, "db");
         node.request_of_fleet(false, "restart");
         node.quietly();
         node.lose_state();
         node.once();
         node.request_of_fleet(false, "restart");
         node.during("hooks/actions/restart", Scene::crash);
         node.once();
         node.lose_state();
         node.once();
       }},
      {"a copy of a state folder does not act as the original",
       [](Scene& node, Scene& other) {
         settle(node, "db");
         node.pause(1min);
         node.request_of_fleet();
         node.quietly();
         other.hardware().state_text = node.hardware().state_text;
         other.wait(2min);
         settle(other, "db");
         other.table();
       }},
      {"a node keeps a request whose order is gone, and not one that it saw cancelled",
       [](Scene& node, Scene&) {
         settle(node, "db");
         node.faults.blocked = true;
         const auto request = node.request_of_fleet();
         node.quietly();
         node.remove(request);
         node.once();
         node.follow(request);
         const auto cancel = node.order_by_name({.kind = OrderKind::cancel, .id = request.id});
         node.once();
         node.remove(cancel);
         node.post(request);
         node.once();
         node.follow(request);
       }},
      {"after waits for a request that the canary has not seen",
       [](Scene& node, Scene& other) {
         follow(node, other);
         other.request_of_fleet();
         node.once();
       }},
      {"--now passes a canary that it does not name, and that waits for its window",
       [](Scene& node, Scene& other) {
         follow(node, other);
         other.config.calendar.add_window("Sun 01:00 1h");
         other.hardware().sentinel = true;
         other.quietly();
         node.once();
         node.request_of_fleet(true);
         node.quietly();
       }},
      {"a failed action ends the wait, and its retry goes after the canary",
       [](Scene& node, Scene& other) {
         follow(node, other);
         node.hardware().sentinel = false;
         node.failing = {"hooks/actions/restart"};
         const auto request = node.request_of_fleet(false, "restart");
         node.quietly();
         node.follow(request);
         node.resume();
         node.quietly();
         node.follow(request);
         node.request_of_fleet(false, "restart");
         node.quietly();
         other.request_of_fleet();
         node.request_of_fleet(false, "restart");
         node.once();
       }},
      {"an older request does not hide the retry of a failed action",
       [](Scene& node, Scene&) {
         settle(node, "db");
         node.failing = {"hooks/actions/restart"};
         node.request_of_fleet();
         node.request_of_fleet(true, "restart");
         node.quietly();
         node.failing = {};
         node.request_of_fleet(false, "restart");
         node.once();
       }},
      {"a maintenance lasts through a boot, and needs a person at its deadline",
       [](Scene& node, Scene& other) {
         settle(node, "db");
         other.join("db");
         node.maintenance(5h);
         node.once();
         node.wait(3h);
         other.once();
         node.boot();
         node.resume();
         node.once();
         node.table();
         node.wait(3h);
         node.once();
         node.maintenance(0ms);
         node.once();
       }},
      {"a node goes last while its last-if succeeds, but not after one that does too",
       [](Scene& node, Scene& other) {
         for (Scene* each : {&node, &other}) {
           each->config.last_if = "primary";
           settle(*each, "db");
           each->hardware().sentinel = each->faults.blocked = true;
         }
         other.quietly();
         node.faults.blocked = false;
         node.hardware().is_primary = true;
         node.once();
         other.hardware().is_primary = true;
         other.quietly();
         node.quietly();
       }},
      {"one service tells of a lost node, once",
       [](Scene& node, Scene& other) {
         settle(node, "db");
         other.join("db");
         other.quietly();
         node.wait(2h);
         node.pass(Trigger::period);
         node.wait(5min);
         node.pass(Trigger::period);
       }},
      {"a node that still runs the old kernel has failed",
       [](Scene& node, Scene&) {
         node.hardware().new_kernel = node.faults.boots_old_kernel = true;
         node.quietly();
         node.boot();
         node.once();
         node.resume();
         node.once();
       }},
  };
}

}  // namespace nodelock::sim
