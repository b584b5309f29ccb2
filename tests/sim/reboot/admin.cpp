#include "tests/sim/reboot/admin.h"

#include "protocol/base/text.h"

namespace nodelock::sim {
namespace {

using rollout::OrderKind;

Config with_calendar(Config config, bool frozen) {
  rollout::Calendar calendar;
  for (Micros from{}; config.has_windows && from < 24h; from += window_cycle)
    calendar.add_window(format("{}:00 {}m", from / 1h, window_length / 1min));
  if (frozen) calendar.add_freeze("1960-01-01..2100-01-01");
  config.settings.calendar = calendar;
  config.frozen = frozen;
  config.bad = false;
  return config;
}

void resume_lock(LockAgent& agent, const std::string& name) {
  if (const auto halt = agent.lock(name).halt) agent.call(0, Resume{name, halt->token});
}

}  // namespace

Config Admin::some_config() {
  Config config{.has_windows = dice_.one_in(2)};
  reboot::Settings& settings = config.settings;
  const auto sometimes = [&](Millis span) { return dice_.one_in(2) ? span : 0ms; };
  settings.agent_timeout = 5s;
  settings.sentinel_command = "sentinel";
  settings.health_checks = {"check"};
  settings.health_wait = 10s;
  settings.max_repeats = 2;
  settings.period = dice_.between(1min, 5min);
  settings.lock_ttl = 20min;
  settings.lock_wait = dice_.between(1min, 15min);
  settings.min_interval = sometimes(10min);
  settings.reboot_delay = sometimes(2min);
  settings.release_delay = sometimes(1min);
  settings.slot_release_delay = sometimes(3min);
  settings.jitter = sometimes(10min);
  settings.on_expiry = dice_.one_in(2) ? rollout::OnLoss::halt : rollout::OnLoss::free;
  for (const auto& [group, slots] : site_.group_slots) {
    if (dice_.one_in(2)) settings.groups.push_back({group, slots});
  }
  return with_calendar(config, false);
}

void Admin::disturb(Node& node) {
  const std::int64_t choice = dice_.below(22);
  if (choice < 5) {
    node.hardware().sentinel = !dice_.one_in(5);
    node.hardware().new_kernel = dice_.one_in(2);
    record(node, node.hardware().sentinel ? "sentinel appears" : "sentinel goes");
  } else if (choice < 8) {
    give_order(node);
  } else if (choice < 10) {
    edit_config(node);
  } else if (choice < 18) {
    inject_fault(node);
  } else {
    record(node, "mended");
    mend(node);
    tend(node);
  }
}

void Admin::edit_config(Node& node) {
  if (dice_.one_in(4)) {
    node.write_config(nullptr);
    return record(node, "config emptied");
  }
  Config config =
      with_calendar(dice_.one_in(3) ? some_config() : node.last_written(), dice_.one_in(4));
  config.bad = dice_.one_in(6);
  node.write_config(std::make_shared<Config>(config));
  node.hup = dice_.one_in(3);
  node.prompted = node.prompted || node.hup;
  record(node, "config edit");
}

void Admin::give_order(Node& node) {
  const Micros now = site_.turns.now();
  node.prompted = true;
  node.checker.prompted();
  node.giving_order_until = now + dice_.between(0s, 10s);
  switch (dice_.below(6)) {
    case 0:
    case 1:
      node.checker.requested(true);
      return record(node, node.give({.now = dice_.one_in(2)}).now ? "request --now" : "request");
    case 2:
      node.take_back("request");
      node.give({.kind = OrderKind::cancel});
      node.checker.requested(false);
      return record(node, "cancel");
    case 3: {
      const Micros left = node.give({.kind = OrderKind::pause, .length = dice_.between(1s, 20min)})
                              .left(node.now());
      // An order to a node that is down has no moment by that node's clocks.
      node.paused_until = node.goes_down_at ? 0s : now + left;
      return record(node, "pause");
    }
    case 4:
      tell_fleet({.kind = OrderKind::pause, .length = dice_.between(1s, 10min)});
      return record(node, "pause --all");
    default:
      return resume(node);
  }
}

void Admin::inject_fault(Node& node) {
  static constexpr std::array<std::pair<const char*, bool Faults::*>, 13> lasting{{
      {"blocker fails", &Faults::blocked},
      {"inhibitor", &Faults::inhibited},
      {"sentinel sticks", &Faults::sentinel_sticks},
      {"sentinel sticks", &Faults::sentinel_sticks},
      {"sentinel fails", &Faults::sentinel_fails},
      {"unhealthy", &Faults::unhealthy},
      {"boots the old kernel", &Faults::boots_old_kernel},
      {"hooks fail", &Faults::hooks_fail},
      {"hooks fail", &Faults::hooks_fail},
      {"hooks unreadable", &Faults::hooks_unreadable},
      {"disk full", &Faults::disk_full},
      {"agent down", &Faults::agent_down},
      {"cut off", &Faults::cut_off},
  }};
  Hardware& machine = node.hardware();
  switch (dice_.below(22)) {
    case 0:
    case 1:
      node.crash_in = 1 + dice_.below(150);
      return;
    case 2:
      node.goes_down_at = site_.turns.now();
      return record(node, "power cut");
    case 3:
      node.terminating = true;
      return record(node, "SIGTERM");
    case 4:
      machine.wall_offset += dice_.between(node.now().wall < WallTime{24h} ? 0h : -3h, 3h);
      node.paused_until = 0s;
      node.checker.clock_stepped();
      return record(node, "clock step");
    case 5:
      return force_release(node);
    case 6:
    case 7:
      return start_job(node);
    case 8:
      node.damage_pause();
      return record(node, "damaged order");
    case 9:
      if (dice_.one_in(2)) machine.agent.rules.max_ttl = dice_.between(30s, 25min);
      if (dice_.one_in(2))
        machine.agent.rules.policies["reboot"].max_hold = dice_.between(10min, 30min);
      machine.agent.enforce_limits();
      return record(node, "lowered limits");
    default:
      const auto& [name, flag] = dice_.among(lasting);
      machine.faults.*flag = true;
      return record(node, name);
  }
}

void Admin::force_release(Node& node) {
  const bool own_lock = dice_.one_in(2);
  LockAgent& agent = own_lock ? node.hardware().agent : site_.fleet.agent;
  const std::string name = own_lock ? "reboot" : "reboot/" + dice_.among(site_.group_slots).first;
  if (const auto& attempt = node.stored().attempts.open; attempt && !attempt->is_unplanned())
    agent.call(node.hardware().number,
               Release{.name = name, .which = {.owner = attempt->holds.owner}, .force = true});
  if (own_lock) node.checker.no_reboot_is_expected();
  record(node, "forced release");
}

/// A job either takes a hold and lets it run out, or keeps it renewed as `nodelock run` does.
void Admin::start_job(Node& node) {
  const bool renews = dice_.one_in(2);
  Hardware& machine = node.hardware();
  if (!machine.agent.lock("reboot").holds.empty()) return;
  machine.agent.call(0, Acquire{.name = "reboot",
                                .owner = "job",
                                .ttl = renews ? 3min : dice_.between(1s, 20min),
                                .mode = Mode::shared,
                                .this_boot_until_release = renews});
  node.job_until = site_.turns.now() + (renews ? dice_.between(1s, 40min) : 0ms);
  record(node, renews ? "a job renews its hold" : "a job holds the lock");
}

void Admin::mend(Node& node) {
  Hardware& machine = node.hardware();
  machine.faults = {};
  machine.agent.rules = {};
  node.take_back("pause");
  node.paused_until = 0s;
  if (site_.calm) node.crash_in = 0;
  if (node.last_written().frozen || node.last_written().bad || node.config().frozen ||
      machine.config_bad)
    node.write_config(std::make_shared<Config>(with_calendar(node.last_written(), false)));
}

void Admin::tend(Node& node) {
  const reboot::NodeState state = node.verdict.state;
  if (state == reboot::NodeState::failed || state == reboot::NodeState::halted) resume(node);
}

void Admin::tell_fleet(const rollout::Order& order) {
  site_.fleet.serve(0, note_for(order, WallTime{site_.turns.now()}), site_.turns.now());
}

void Admin::resume(Node& node) {
  if (dice_.one_in(2)) {
    for (const auto& [group, slots] : site_.group_slots)
      resume_lock(site_.fleet.agent, "reboot/" + group);
    site_.resumed_at = site_.turns.now();
    const std::string handle =
        fingerprint(format("{}{}reboot", node.hardware().number, '\0')).substr(0, 12);
    const reboot::Needs& needs = node.stored().needs;
    site_.fleet.serve(0, Unpost{rollout::orders_topic, "resume/" + node.fleet_resume},
                      site_.turns.now());
    node.fleet_resume = format("{}-{}", node.hardware().number, site_.steps);
    tell_fleet({.kind = OrderKind::resume,
                .id = node.fleet_resume,
                .boots = {{{handle, needs.boot ? needs.name_of_boot() : ""}}}});
    return record(node, "resume --all");
  }
  resume_lock(node.hardware().agent, "reboot");
  node.give({.kind = OrderKind::resume});
  node.prompted = true;
  node.highest_time.reset();
  node.checker.resumed();
  node.checker.prompted();
  record(node, "resume");
}

}  // namespace nodelock::sim
