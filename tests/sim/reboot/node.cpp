// A node's life: time, crashes, boots, and what its coordinator can observe.
#include "tests/sim/reboot/node.h"

#include "protocol/base/text.h"

namespace nodelock::sim {

using reboot::Action;
using reboot::LockName;

void Site::note(std::size_t node, std::string_view kind, std::string_view detail) {
  ++tally[std::string(kind)];
  if (run.trace) run.trace(format("{:>10} node {}: {} {}", turns.now() / 1ms, node, kind, detail));
}

Node::Node(Site& site, std::size_t number) : site_(site), number_(number) {}

void Node::live() {
  site_.turns.await_turn(number_ + 1);
  try {
    while (!site_.over) {
      try {
        coordinate();
      } catch (const Crash&) {
        site_.note(number_, "crash");
      }
      kept_.clear();
      for (const LockName& name : every_lock()) std::erase(lock(name).queue, number_);
      terminating = false;
      site_.turns.sleep(number_ + 1, site_.dice.between(1s, 20s));
      if (goes_down_at && *goes_down_at <= site_.turns.now()) boot();
    }
  } catch (const Violation&) {
    site_.violation = std::current_exception();
    site_.over = true;
  }
  site_.turns.leave(number_ + 1);
}

/// The service, or a series of --once passes.
void Node::coordinate() {
  const bool service = !site_.dice.one_in(4);
  reboot::Driver driver(*this, stored_);
  for (prompted = true; !terminating;) {
    const bool backs_off = !std::exchange(prompted, false) && service;
    const reboot::Plan last = driver.make_pass({.service = service, .backs_off = backs_off});
    verdict = *last.verdict;
    site_.note(
        number_,
        format("pass {} {}", name_of(verdict.state), verdict.cause ? name_of(*verdict.cause) : "-"),
        verdict.text);
    pass_time(std::max<Micros>(last.look_again - now().boot, 1ms),
              [&] { return prompted || terminating; });
    if (!service) return;
  }
}

void Node::boot() {
  site_.turns.sleep(number_ + 1, site_.mishap(8) ? 30min : site_.dice.between(20s, 2min));
  const auto locks = every_lock();
  site_.checker.booted(number_, std::any_of(locks.begin(), locks.end(),
                                            [&](const LockName& name) { return holds(name); }));
  site_.note(number_, "boot");
  ++boots;
  booted_at_ = site_.turns.now();
  goes_down_at.reset();
  terminating = false;
  sentinel = sentinel && ailments.sentinel_sticks;
  verdict = {.state = reboot::NodeState::recovering};
}

void Node::may_crash() {
  const bool down = goes_down_at && *goes_down_at <= site_.turns.now();
  if (site_.over || down) throw Crash{};
  if (ailments.crash_in == 0) return;
  --ailments.crash_in;
  if (ailments.crash_in == 0) throw Crash{};
}

bool Node::pass_time(Micros span, const reboot::Stop& stop) {
  const Micros until = site_.turns.now() + span;
  if (span > 0s) decisions_in_a_row_ = 0;
  do {
    const Micros slice = site_.dice.between(1s, kept_.empty() ? 90s : 20s);
    site_.turns.sleep(number_ + 1, std::min(slice, until - site_.turns.now()));
    may_crash();
    renew();
    if (stop && stop()) return false;
  } while (site_.turns.now() < until);
  return true;
}

void Node::renew() {
  for (const auto& [name, owner] : kept_) {
    ModelHold* hold = lock(name).held_by(owner);
    if (hold == nullptr) lost_ = name.name + " is gone";
    if (hold != nullptr && reaches(name)) hold->deadline = site_.turns.now() + settings.lock_ttl;
  }
}

ModelLock& Node::lock(const LockName& name) {
  ModelLock& found = name.fleet ? site_.group_locks.at(name.name) : own_lock;
  found.expire(site_.turns.now(), [&](const ModelHold& hold) {
    site_.note(hold.node, "hold lapses", name.name);
    site_.checker.lost_slot(hold.node, name.name);
  });
  return found;
}

bool Node::reaches(const LockName& name) const {
  return !(name.fleet ? ailments.cut_off : ailments.agent_down);
}

std::vector<LockName> Node::every_lock() const {
  std::vector<LockName> names{{false, own_lock.name}};
  for (const auto& [name, unused] : site_.group_locks) names.push_back({true, name});
  return names;
}

bool Node::holds(const LockName& name) {
  const auto& all = lock(name).holds;
  return std::any_of(all.begin(), all.end(), [&](const ModelHold& hold) {
    return hold.node == number_ && !hold.releasing;
  });
}

void Node::force_release(ModelLock& held) {
  std::erase_if(held.holds, [&](const ModelHold& hold) { return hold.node == number_; });
  site_.checker.lost_slot(number_, held.name);
  if (&held == &own_lock) site_.checker.no_reboot_is_expected(number_);
  renew();
}

void Node::require_that_holds_are_known() {
  const auto& attempt = stored_.attempt;
  for (const LockName& name : every_lock()) {
    for (const ModelHold& hold : lock(name).holds) {
      if (hold.node != number_ || hold.releasing) continue;
      const bool known =
          attempt && attempt->owner == hold.owner &&
          (!name.fleet || std::count(attempt->slots.begin(), attempt->slots.end(), name.name) > 0);
      if (!known)
        throw Violation(
            format("node {} holds {}, and no stored attempt knows of that", number_, name.name));
    }
  }
}

std::string Node::unrest() {
  if (sentinel) return "its sentinel wants a reboot";
  if (stored_.attempt) return "its attempt is open";
  if (orders.request) return "its request is still there";
  if (verdict.state != reboot::NodeState::idle) return "it is not idle";
  return site_.checker.debt(number_);
}

reboot::Stamp Node::now() {
  constexpr WallTime start{500'000h};
  const Micros time = site_.turns.now();
  return {start + time + wall_offset, BootTime{time - booted_at_}, std::to_string(boots)};
}

const reboot::Settings& Node::observe(reboot::Observations& seen) {
  ++site_.steps;
  if (++decisions_in_a_row_ > 1000) throw Violation(format("node {} spins", number_));
  may_crash();
  require_that_holds_are_known();
  if (std::exchange(settings_changed, false)) seen.answers = {};
  seen.config_fault = ailments.config_bad ? "the config file is bad" : "";
  seen.orders = orders;
  seen.lost_hold = kept_.empty() ? "" : lost_;
  const bool sees_pause =
      settings.fleet() && !ailments.cut_off && site_.turns.now() < site_.paused_until;
  seen.fleet_pause = sees_pause ? "the fleet is paused" : "";
  seen.terminating = terminating;
  seen.jitter_share = static_cast<double>(number_) / 8;
  seen.random = site_.dice.engine();
  return settings;
}

void Node::look(const Action& action, const reboot::State&, reboot::Observations& seen,
                const reboot::Stop& stop) {
  using enum Action::Kind;
  RebootChecker& checker = site_.checker;
  const Error unreachable{.code = Code::unavailable, .message = "no answer"};
  if (action.kind == ask_sentinel && pass_time(site_.dice.between(1ms, 3s), stop)) {
    const bool fails = site_.mishap(60);
    seen.answers.sentinel = {.needed = sentinel && !fails, .failure = fails ? "exited with 2" : ""};
    checker.saw(number_, Sight::reboot_needed, sentinel && !fails);
  } else if (action.kind == ask_blockers && pass_time(site_.dice.between(1ms, 5s), stop)) {
    seen.answers.blockers = {ailments.blocked ? "the blocker fails" : ""};
    checker.saw(number_, Sight::no_blocker, !ailments.blocked);
  } else if (action.kind == look_at_locks) {
    bool unhalted = true;
    auto& views = seen.answers.locks.emplace();
    for (const LockName& name : action.locks) {
      views[name] =
          reaches(name) ? lock(name).view(site_.turns.now()) : reboot::LockView{unreachable};
      unhalted = unhalted && reaches(name) && !lock(name).halt;
    }
    checker.saw(number_, Sight::no_halt, unhalted);
  } else if (action.kind == ask_fleet) {
    const Micros left = site_.paused_until - site_.turns.now();
    auto& fleet = seen.answers.fleet.emplace();
    if (ailments.cut_off) fleet.error = unreachable;
    if (!ailments.cut_off && left > 0s)
      fleet = {.pause = "the fleet is paused", .pause_left = left};
    if (!ailments.cut_off && site_.resumed_at)
      fleet.resumed_ago = site_.turns.now() - *site_.resumed_at;
    checker.saw(number_, Sight::no_fleet_pause, !ailments.cut_off && left <= 0s);
  } else if (action.kind == list_hooks) {
    auto& paths = seen.hooks[action.stage].paths;
    for (std::size_t i = 0; i < RebootChecker::hooks_in_a_folder; ++i)
      paths.push_back(format("{}/{}", name_of(action.stage), i));
  }
}

std::string Node::store(const reboot::State& state) {
  may_crash();
  if (ailments.disk_full) return "the disk is full";
  stored_ = state;
  may_crash();
  return "";
}

}  // namespace nodelock::sim
