#include "cli/reboot/driver/world.h"

#include "cli/rollout/slots/precedence.h"

namespace nodelock::reboot {

const Settings& World::observe(Observations& seen) {
  machine_.observe(seen);
  agents_.fleet.observe(seen);
  seen.lost_hold = agents_.locks.lost();
  is_terminating_ = seen.terminating;
  return machine_.settings();
}

void World::look(const Effect& effect, const State& state, Observations& seen, const Stop& stop) {
  using Kind = Effect::Kind;
  if (effect.kind == Kind::look_at_locks) {
    auto& views = seen.answers.locks.emplace();
    for (const LockName& lock : effect.locks) views[lock] = agents_.locks.look(lock);
  } else if (effect.kind == Kind::ask_fleet) {
    seen.answers.fleet = agents_.fleet.read_orders(state);
    seen.has_asked_fleet = true;
  } else if (effect.kind == Kind::ask_rows) {
    seen.answers.rows = agents_.fleet.read_rows(state, effect.span, seen.settings_version);
    const auto warnings = warnings_about({.groups = machine_.settings().after}, *seen.answers.rows,
                                         seen.fleet ? *seen.fleet : Orders(), machine_.now().wall);
    if (std::exchange(logged_warnings_, warnings) != warnings && !warnings.empty())
      machine_.tell("warning: " + joined(warnings, "; "));
  } else if (effect.kind == Kind::ask_awaited_row) {
    seen.answers.awaited_row = agents_.fleet.read_row(effect.subject);
  } else {
    machine_.look(effect, state, seen, stop);
  }
  agents_.fleet.observe(seen);
}

Completion World::act(const Plan& plan, const Stop& stop) {
  using Kind = Effect::Kind;
  using rollout::Reporter;
  const Effect& effect = plan.effect;
  const auto& attempt = plan.attempt();
  auto& [locks, fleet] = agents_;
  if (effect.kind == Kind::reboot)
    return machine_.reboot(plan, stop, [this] { agents_.locks.stop_renewing(); });

  machine_.watch_health(plan.watches_health);
  fleet.report(plan);
  switch (effect.kind) {
    case Kind::take_lock:
      return locks.take(effect, *attempt, stop);
    case Kind::renew_locks:
      return locks.renew_all(effect.span);
    case Kind::extend_holds:
      locks.stop_renewing();
      return locks.extend(effect, *attempt);
    case Kind::release_lock:
      return locks.release(effect, *attempt);
    case Kind::resume_lock:
      return {.error = locks.resume(effect.locks.front())};
    case Kind::post_row:
      return {.error = fleet.await_posts(&Reporter::has_posted_row, stop)};
    case Kind::ask_to_look:
      return {.error = fleet.ask_to_look(effect.looks)};
    case Kind::sleep:
      if (effect.span > 0ms) machine_.sleep(machine_.now().boot + effect.span, stop);
      return {};
    case Kind::end_pass:
      locks.stop_renewing();
      if (is_of_service(plan.memory.trigger) && !is_terminating_) {
        patrol_.make_round(plan, fleet.identity());
        return {};
      }
      return {.error = fleet.await_posts(&Reporter::has_posted_all, never_stop)};
    default:
      Completion done = machine_.run(plan, stop);
      if (effect.kind == Kind::run_action) locks.stop_renewing();
      return done;
  }
}

}  // namespace nodelock::reboot
