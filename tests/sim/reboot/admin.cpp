#include "tests/sim/reboot/admin.h"

#include <array>

#include "protocol/base/text.h"

namespace nodelock::sim {

void Admin::configure(Node& node) {
  reboot::Settings& settings = node.settings;
  const auto sometimes = [&](Millis span) { return dice_.one_in(2) ? span : 0ms; };
  settings.sentinel_command = "sentinel";
  settings.health_checks = {"check"};
  settings.period = dice_.between(1min, 5min);
  settings.lock_ttl = 20min;
  settings.lock_wait = dice_.between(1min, 15min);
  settings.min_interval = sometimes(10min);
  settings.reboot_delay = sometimes(2min);
  settings.release_delay = sometimes(1min);
  settings.slot_release_delay = sometimes(3min);
  settings.jitter = sometimes(10min);
  settings.on_expiry = dice_.one_in(2) ? OnExpiry::halt : OnExpiry::free;
  set_calendar(node, dice_.one_in(2), false);
  choose_groups(node);
}

void Admin::set_calendar(Node& node, bool windows, bool frozen) {
  reboot::Calendar calendar;
  for (Micros from{}; windows && from < 24h; from += window_cycle)
    calendar.add_window(format("{}:00 {}m", from / 1h, window_length / 1min));
  if (frozen) calendar.add_freeze("2000-01-01..2100-01-01");
  node.settings.calendar = calendar;
  node.has_windows = windows;
  node.frozen = frozen;
  node.settings_changed = true;
}

void Admin::choose_groups(Node& node) {
  node.settings.groups.clear();
  for (const auto& [name, lock] : site_.group_locks) {
    if (dice_.one_in(2))
      node.settings.groups.push_back({name.substr(name.find('/') + 1), lock.slots});
  }
}

void Admin::disturb(Node& node, std::size_t number) {
  const std::int64_t choice = dice_.below(10);
  if (choice < 2) {
    node.sentinel = !dice_.one_in(5);
    site_.note(number, node.sentinel ? "sentinel appears" : "sentinel goes");
  } else if (choice < 4) {
    give_order(node, number);
  } else if (choice < 7) {
    inject_fault(node, number);
  } else {
    site_.note(number, "mended");
    mend(node);
    tend(node, number);
  }
}

void Admin::give_order(Node& node, std::size_t number) {
  reboot::Orders& orders = node.orders;
  node.prompted = true;
  switch (dice_.below(7)) {
    case 0:
    case 1:
      orders.request = {.at = node.now(), .now = dice_.one_in(2)};
      orders.request_fault.clear();
      site_.checker.requested(number, true);
      return site_.note(number, orders.request->now ? "request --now" : "request");
    case 2:
      orders.request.reset();
      orders.cancel = node.now();
      site_.checker.requested(number, false);
      return site_.note(number, "cancel");
    case 3:
      orders.pause = {node.now(), dice_.between(1s, 20min)};
      // An order to a node that is down has no moment by that node's clocks.
      node.paused_until = node.goes_down_at ? 0s : site_.turns.now() + orders.pause->length;
      return site_.note(number, "pause");
    case 4:
      site_.paused_until = site_.turns.now() + dice_.between(1s, 10min);
      return site_.note(number, "pause --all");
    case 5:
      return resume(node, number);
    default:
      if (dice_.one_in(2)) configure(node);
      set_calendar(node, node.has_windows, dice_.one_in(2));
      return site_.note(number, "config edit");
  }
}

void Admin::inject_fault(Node& node, std::size_t number) {
  static constexpr std::array<std::pair<const char*, bool Ailments::*>, 8> lasting{{
      {"blocker fails", &Ailments::blocked},
      {"sentinel sticks", &Ailments::sentinel_sticks},
      {"unhealthy", &Ailments::unhealthy},
      {"hooks fail", &Ailments::hooks_fail},
      {"disk full", &Ailments::disk_full},
      {"config bad", &Ailments::config_bad},
      {"agent down", &Ailments::agent_down},
      {"cut off", &Ailments::cut_off},
  }};
  switch (dice_.below(16)) {
    case 0:
    case 1:
      node.ailments.crash_in = 1 + dice_.below(150);
      return;
    case 2:
      node.goes_down_at = site_.turns.now();
      return site_.note(number, "power cut");
    case 3:
      node.terminating = true;
      return site_.note(number, "SIGTERM");
    case 4:
      node.wall_offset += dice_.between(-3h, 3h);
      node.paused_until = 0s;
      return site_.note(number, "clock step");
    case 5:
      node.force_release(dice_.one_in(2) ? node.own_lock : dice_.among(site_.group_locks).second);
      return site_.note(number, "forced release");
    case 6:
      if (node.own_lock.holds.empty() && !node.own_lock.halt) {
        node.own_lock.holds.push_back(
            {"job", SIZE_MAX, site_.turns.now() + dice_.between(1s, 20min), false, true});
      }
      return site_.note(number, "a job holds the lock");
    case 7:
      node.orders.pause_fault = "pause.json is damaged";
      return site_.note(number, "damaged order");
    default:
      const auto& [name, flag] = dice_.among(lasting);
      node.ailments.*flag = true;
      return site_.note(number, name);
  }
}

void Admin::mend(Node& node) {
  node.ailments = {.crash_in = site_.calm ? 0 : node.ailments.crash_in};
  node.orders.pause_fault.clear();
  node.orders.pause.reset();
  node.paused_until = 0s;
  if (node.frozen) set_calendar(node, node.has_windows, false);
}

void Admin::tend(Node& node, std::size_t number) {
  const reboot::NodeState state = node.verdict.state;
  if (state == reboot::NodeState::failed || state == reboot::NodeState::halted)
    resume(node, number);
}

void Admin::resume(Node& node, std::size_t number) {
  if (dice_.one_in(2)) {
    for (auto& [name, lock] : site_.group_locks) lock.halt.reset();
    site_.resumed_at = site_.turns.now();
    return site_.note(number, "resume --all");
  }
  node.own_lock.halt.reset();
  node.orders.resume = node.now();
  node.prompted = true;
  site_.note(number, "resume");
}

}  // namespace nodelock::sim
