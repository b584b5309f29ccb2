// What a node's coordinator can do, and the ways in which that goes wrong.
#include "tests/sim/reboot/node.h"

namespace nodelock::sim {
namespace {

using reboot::Action;
using reboot::Completion;
using reboot::LockName;

Completion failure(Code code, const char* message) {
  return {.error = Error{.code = code, .message = message}};
}

}  // namespace

Facts Node::facts() {
  const Micros into_cycle = now().wall.time_since_epoch() % window_cycle;
  Facts facts{.holds_every_lock = holds({false, own_lock.name}),
              .paused = site_.turns.now() < paused_until || !orders.pause_fault.empty(),
              .config_bad = ailments.config_bad,
              .frozen = frozen,
              .urgent = orders.request && orders.request->now,
              .window_left = has_windows ? window_length - into_cycle : 24h};
  for (const reboot::Group& group : settings.groups) {
    const std::string name = "reboot/" + group.name;
    facts.groups[name] = group.slots;
    facts.holds_every_lock = facts.holds_every_lock && holds({true, name});
  }
  return facts;
}

Completion Node::act(const reboot::Plan& plan, const reboot::Stop& stop) {
  using Kind = Action::Kind;
  const Action& action = plan.action;
  const auto& attempt = plan.memory.state.attempt;
  may_crash();
  switch (action.kind) {
    case Kind::take_lock:
      return take(action, attempt->owner, stop);
    case Kind::release_lock:
      return release(action, attempt->owner);
    case Kind::renew_locks:
      pass_time(10ms);
      for (const auto& [name, owner] : kept_) {
        if (!reaches(name)) return failure(Code::unavailable, "no answer");
      }
      return lost_.empty() ? Completion{} : failure(Code::not_held, "the hold is gone");
    case Kind::resume_lock:
      site_.note(number_, "obeys resume --all");
      own_lock.halt.reset();
      return {};
    case Kind::run_hook:
      return run_hook(action, stop);
    case Kind::check_health:
      site_.checker.waited(number_);
      if (!pass_time(1s, stop) || ailments.unhealthy) return failure(Code::failed, "exited with 1");
      site_.checker.health_passed(number_);
      return {};
    case Kind::reboot:
      return run_reboot_command();
    case Kind::remove_request:
      if (ailments.disk_full && site_.dice.one_in(2))
        return failure(Code::storage, "the disk fails");
      orders.request.reset();
      return {};
    case Kind::sleep:
      if (action.span == 0ms) return {};
      site_.checker.waited(number_);
      pass_time(action.span, stop);
      return {};
    default:
      kept_.clear();
      return {};
  }
}

Completion Node::take(const Action& action, const std::string& owner, const reboot::Stop& stop) {
  const LockName& name = action.locks.front();
  const Micros give_up = site_.turns.now() + action.span;
  site_.checker.waited(number_);
  site_.note(number_, "asks for a lock", name.name);
  Completion done;
  lock(name).queue.push_back(number_);
  const auto answered = [&] {
    if (!reaches(name)) {
      done = failure(Code::unavailable, "no answer");
    } else if (lock(name).halt) {
      done.error = lock(name).view(site_.turns.now()).error;
    } else {
      done.token = lock(name).grant({owner, number_, site_.turns.now() + settings.lock_ttl,
                                     settings.on_expiry == OnExpiry::halt});
      if (done.token == 0 && site_.turns.now() >= give_up) done = failure(Code::busy, "it is held");
    }
    return done.error || done.token != 0;
  };
  if (!answered()) pass_time(action.span, [&] { return stop() || answered(); });
  std::erase(lock(name).queue, number_);
  if (done.token == 0) return done;

  if (site_.mishap(40)) return failure(Code::unavailable, "the answer was lost");
  if (kept_.empty()) lost_.clear();
  kept_[name] = owner;
  site_.checker.took_lock(number_);
  return done;
}

Completion Node::release(const Action& action, const std::string& owner) {
  const LockName& name = action.locks.front();
  site_.note(number_, "releases", name.name);
  site_.checker.releases(number_, name.name);
  kept_.erase(name);
  if (!reaches(name)) return failure(Code::unavailable, "no answer");
  if (ModelHold* hold = lock(name).held_by(owner)) {
    hold->releasing = true;
    hold->deadline = site_.turns.now() + action.span;
  }
  return site_.mishap(40) ? failure(Code::unavailable, "the answer was lost") : Completion{};
}

Completion Node::run_hook(const Action& action, const reboot::Stop& stop) {
  const std::string folder(name_of(action.stage));
  site_.note(number_, folder, action.subject);
  if (folder == "pre-reboot") {
    Facts before = facts();
    before.delay = settings.reboot_delay;
    site_.checker.drain_hook_begins(number_, before);
  }
  site_.checker.waited(number_);
  if (!pass_time(site_.dice.between(1ms, 90s), stop)) return failure(Code::failed, "was stopped");
  if (site_.mishap(ailments.hooks_fail ? 2 : 40)) return failure(Code::failed, "exited with 1");
  site_.checker.hook_succeeded(number_, folder, action.subject);
  return {};
}

Completion Node::run_reboot_command() {
  site_.note(number_, "reboot command");
  site_.checker.reboot_command_runs(number_, facts());
  kept_.clear();
  Completion done = site_.mishap(8) ? failure(Code::failed, "exited with 1") : Completion{};
  done.never_ran = done.error && site_.dice.one_in(2);
  if (done.never_ran || site_.mishap(6)) {
    site_.checker.no_reboot_is_expected(number_);
    site_.note(number_, "no reboot comes");
  } else {
    goes_down_at = site_.turns.now() + site_.dice.between(0s, 30s);
    terminating = site_.dice.one_in(2);
  }
  return done;
}

}  // namespace nodelock::sim
