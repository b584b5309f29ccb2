// What a live node's coordinator does: it takes time, it can go wrong, and the checker sees it.
#include "protocol/base/text.h"
#include "tests/sim/reboot/node.h"

namespace nodelock::sim {

/// The coordinator must not act on the file for 5 seconds after a write that it can have seen.
bool Node::config_is_changing() const { return written_at_ && time() < *written_at_ + 5s; }

Facts Node::facts() {
  const reboot::Orders& orders = hardware_.orders;
  const reboot::Order* request = orders.last(rollout::OrderKind::request);
  const Micros into_cycle = now().wall.time_since_epoch() % window_cycle;
  Facts facts{
      .now = time(),
      .holds_every_lock = true,
      .earliest_deadline = Micros::max(),
      .paused = time() < paused_until || !orders.fault_of(rollout::OrderKind::pause).empty(),
      .config_bad = hardware_.config_bad,
      .config_changing = config_is_changing(),
      .clock_behind = highest_time && now().wall < *highest_time - 6min,
      .requested = request != nullptr,
      .urgent = request != nullptr && request->now,
      .window_left = config_->has_windows ? window_length - into_cycle : 24h,
      .config = config_.get()};
  for (const reboot::LockName& lock : locks_of(settings())) {
    const auto holds = holds_of(lock);
    facts.holds_every_lock = facts.holds_every_lock && !holds.empty();
    for (const core::Hold* hold : holds)
      facts.earliest_deadline =
          std::min(facts.earliest_deadline, hold->deadline.time_since_epoch());
  }
  return facts;
}

void Node::Watched::look(const reboot::Effect& effect, const reboot::State& state,
                         reboot::Observations& seen, const reboot::Stop& stop) {
  using enum reboot::Effect::Kind;
  const bool runs_a_command = effect.kind == ask_sentinel || effect.kind == ask_blockers;
  if (runs_a_command && !node_.pass_time(node_.site_.dice.between(1ms, 4s), stop)) return;
  World::look(effect, state, seen, stop);
  node_.has_looked(effect, seen.answers);
}

reboot::Completion Node::Watched::act(const reboot::Plan& plan, const reboot::Stop& stop) {
  using enum reboot::Effect::Kind;
  const reboot::Effect& effect = plan.effect;
  node_.begins(effect);
  reboot::Completion done = World::act(plan, stop);
  if ((effect.kind == take_lock || effect.kind == release_lock) && !done.error &&
      node_.site_.mishap(40))
    return failure("the answer was lost", Code::unavailable);
  if (effect.kind == take_lock && !done.error) node_.checker.took_lock();
  return done;
}

void Node::has_looked(const reboot::Effect& effect, const reboot::Answers& answers) {
  using enum reboot::Effect::Kind;
  if (effect.kind == ask_sentinel) checker.saw(Sight::reboot_needed, answers.sentinel->needed);
  if (effect.kind == ask_blockers)
    checker.saw(Sight::no_blocker, answers.blockers->objection.empty());
  if (effect.kind == ask_fleet)
    checker.saw(Sight::no_fleet_pause,
                !answers.fleet->error && answers.fleet->of(rollout::OrderKind::pause).empty());
  if (effect.kind == look_at_locks) {
    checker.saw(
        Sight::no_halt,
        std::all_of(effect.locks.begin(), effect.locks.end(), [&](const reboot::LockName& lock) {
          return reaches(lock.fleet) && !agent_of(lock.fleet).lock(lock.name).halt;
        }));
  }
}

void Node::begins(const reboot::Effect& effect) {
  using enum reboot::Effect::Kind;
  may_crash();
  const bool is_quick = effect.kind == reboot || effect.kind == post_row ||
                        (effect.kind == sleep && effect.span == 0ms);
  if (!is_quick && effect.kind != run_hook) checker.did_something_slow();

  if (effect.kind == take_lock)
    site_.record(hardware_.number, "asks for a lock", effect.locks.front().name);
  if (effect.kind == release_lock) {
    const reboot::LockName& lock = effect.locks.front();
    const Millis wanted =
        std::max(settings().release_delay, lock.fleet ? settings().slot_release_delay : 0ms);
    const Millis allowed = agent_of(lock.fleet).rules.max_ttl;
    site_.record(hardware_.number, "releases", lock.name);
    checker.releases(lock.name, effect.subject == "rebooted and healthy",
                     std::min(effect.span, allowed), std::min(wanted, allowed));
  }
  if (hardware_.agent.lock("reboot").halt && effect.kind == resume_lock) {
    site_.record(hardware_.number, "obeys resume --all");
    checker.resumes_own_lock(site_.resumed_at);
  }
  if (effect.kind == end_pass && !hardware_.faults.disk_full && stored_.last_pass)
    highest_time = std::max(highest_time.value_or(WallTime{}), stored_.last_pass->at.wall);
}

reboot::Completion Node::run_command(const reboot::Effect& effect, const reboot::Stop& stop) {
  using enum reboot::Effect::Kind;
  if (effect.kind == run_hook) return this->run_hook(effect, stop);
  if (effect.kind == reboot) return run_reboot_command();

  if (site_.mishap(8)) {
    site_.record(hardware_.number, "config edit during a check");
    write_config(last_written_);
  }
  if (!pass_time(1s, stop)) return failure("was stopped");
  checker.health_checked(!hardware_.faults.unhealthy, time());
  return hardware_.faults.unhealthy ? failure("exited with 1") : reboot::Completion{};
}

reboot::Completion Node::run_hook(const reboot::Effect& effect, const reboot::Stop& stop) {
  const std::string folder(name_of(effect.stage));
  site_.record(hardware_.number, folder, effect.subject);
  if (folder == "pre-reboot") {
    Facts known = facts();
    known.config_changing = config_was_changing_;
    checker.drain_hook_begins(known, is_service_);
  }
  if (folder == "abort") checker.abort_hook_begins(*effect.failure);
  if (folder == "healthy") checker.healthy_hook_begins(config_was_changing_);
  if (folder == "failed") checker.failed_hook_runs(*effect.failure, 10s, time());
  checker.did_something_slow();

  if (!pass_time(site_.dice.between(1ms, 90s), stop)) return failure("was stopped");
  if (site_.mishap(hardware_.faults.hooks_fail ? 2 : 40)) return failure("exited with 1");
  checker.hook_succeeded(folder, effect.subject, time());
  return {};
}

reboot::Completion Node::reboot(const reboot::Plan& plan, const reboot::Stop& stop,
                                const std::function<void()>& begins) {
  if (site_.mishap(20)) giving_order_until = std::max<Micros>(giving_order_until, time() + 1s);
  if (time() >= giving_order_until) return FakeMachine::reboot(plan, stop, begins);
  site_.record(hardware_.number, "waits for an order");
  return {.postponed = true};
}

reboot::Completion Node::run_reboot_command() {
  site_.record(hardware_.number, "reboot command");
  checker.reboot_command_runs(facts());
  ++reboots;

  reboot::Completion done = site_.mishap(8) ? failure("exited with 1") : reboot::Completion{};
  done.never_ran = done.error && site_.dice.one_in(2);
  if (done.never_ran || site_.mishap(6)) {
    checker.no_reboot_is_expected();
    site_.record(hardware_.number, "no reboot comes");
  } else {
    goes_down_at = time() + site_.dice.between(0s, 30s);
    soft_reboot_ = hardware_.soft_reboots && site_.dice.one_in(3);
    terminating = site_.dice.one_in(2);
  }
  return done;
}

}  // namespace nodelock::sim
