// A node's life: time, crashes, boots, and its config file.
#include "tests/sim/reboot/node.h"

#include "protocol/base/text.h"
#include "tests/sim/reboot/rehearsal.h"

namespace nodelock::sim {

void Site::record(std::size_t node, std::string_view kind, std::string_view detail) {
  ++tally[std::string(kind)];
  ++changes[node];
  if (run.trace) run.trace(format("{:>10} node {}: {} {}", turns.now() / 1ms, node, kind, detail));
}

void Site::sleep(std::size_t actor, Micros span) {
  turns.sleep(actor, span);
  for (Hardware& machine : machines) machine.agent.advance(turns.now());
  fleet.agent.advance(turns.now());
  // A node whose slot has expired or was forced no longer counts, so others may go ahead.
  for (auto& [group, out] : out_of_service) {
    const core::Holds& holds = fleet.agent.lock(group).holds;
    for (const std::size_t node : std::set(out)) {
      const auto is_own = [&](const core::Hold& hold) {
        return hold.terms.party.node->id == std::to_string(node);
      };
      if (std::any_of(holds.begin(), holds.end(), is_own)) continue;
      record(node, "hold lapses", group);
      out.erase(node);
    }
  }
}

Node::Node(Site& site, Hardware& machine)
    : FakeMachine(machine, &site.fleet),
      checker(machine.number, site.out_of_service),
      site_(site) {}

void Node::live() {
  const std::size_t actor = hardware_.number + 1;
  site_.turns.await_turn(actor);
  try {
    while (!site_.over) {
      try {
        coordinate();
      } catch (const Crash&) {
        site_.record(hardware_.number, "crash");
      }
      end_process();
      checker.coordinator_ended();
      terminating = false;
      site_.sleep(actor, site_.dice.between(1s, 20s));
      if (goes_down_at && *goes_down_at <= time()) boot();
    }
  } catch (const Violation&) {
    site_.violation = std::current_exception();
    site_.over = true;
  }
  site_.turns.leave(actor);
}

void Node::start_coordinator() {
  is_service_ = always_a_service || !site_.dice.one_in(4);
  // A start would take an empty file as it is, and then the checker would have nothing to go by.
  if (!file_) write_config(last_written_);
  watch_.emplace(reading_);
  written_at_.reset();
  hup = false;
  adopt_config();
}

/// The service, or one pass of --once.
void Node::coordinate() {
  using reboot::Trigger;
  start_coordinator();
  Watched world(*this, start_process());
  reboot::Driver driver(world, parse_state(hardware_.state_text));
  for (prompted = true; !terminating;) {
    const Trigger of_service = std::exchange(prompted, false) ? Trigger::order : Trigger::period;
    if (of_service == Trigger::order) checker.prompted();
    const reboot::Plan last = driver.make_pass(is_service_ ? of_service : Trigger::once);
    verdict = *last.verdict;
    site_.record(
        hardware_.number,
        format("pass {} {}", name_of(verdict.state), verdict.cause ? name_of(*verdict.cause) : "-"),
        verdict.text);
    checker.pass_ended(verdict, terminating);
    pass_time(std::max<Micros>(last.look_again - now().boot, 1ms), [&] {
      return follow_config() || prompted || terminating ||
             agents_->fleet.take_news() != rollout::Listener::News::none;
    });
    if (!is_service_) return;
  }
}

void Node::boot() {
  site_.sleep(hardware_.number + 1, site_.mishap(8) ? 30min : site_.dice.between(20s, 2min));
  hardware_.boot_kernel();
  hardware_.sentinel = hardware_.sentinel && hardware_.faults.sentinel_sticks;
  const auto locks = every_lock();
  const auto is_held = [&](const reboot::LockName& lock) { return !holds_of(lock).empty(); };
  checker.booted(std::any_of(locks.begin(), locks.end(), is_held), hardware_.sentinel, time());

  if (std::exchange(soft_reboot_, false)) {
    site_.record(hardware_.number, "soft reboot");
    ++*hardware_.soft_reboots;
  } else {
    site_.record(hardware_.number, "boot");
    ++hardware_.boots;
    hardware_.booted_at = time();
    if (hardware_.soft_reboots) hardware_.soft_reboots = 0;
    if (site_.mishap(12)) {
      site_.record(hardware_.number, "boot into 1970");
      hardware_.wall_offset -= now().wall.time_since_epoch();
      checker.clock_stepped();
    }
  }
  job_until.reset();
  goes_down_at.reset();
  terminating = false;
  verdict = {.state = reboot::NodeState::recovering};
}

void Node::may_crash() {
  const bool down = goes_down_at && *goes_down_at <= time();
  if (site_.over || down) throw Crash{};
  if (crash_in == 0) return;
  --crash_in;
  if (crash_in == 0) throw Crash{};
}

/// It does not wake for each renewal and each poll of the reporter, which are then a little late.
void Node::doze(Micros most) {
  decisions_in_a_row_ = 0;
  const Micros slice = site_.dice.between(1s, agents_->locks.descriptors().empty() ? 90s : 20s);
  site_.sleep(hardware_.number + 1, std::min({slice, most, hardware_.agent.due() - time(),
                                              fleet_->agent.due() - time()}));
  may_crash();
  if (job_until > time()) hardware_.agent.call(0, Renew{"reboot", {.owner = "job"}});
}

void Node::write_config(std::shared_ptr<const Config> config) {
  if (file_ || config) written_at_ = time();  // to empty an empty file changes nothing
  file_ = std::move(config);
  if (file_) last_written_ = file_;
  if (!config_) adopt_config();
  ++reading_.written;
  reading_.text = file_ ? std::to_string(reading_.written) : "";
}

void Node::damage_pause() {
  take_back("pause");
  hardware_.orders.all.push_back(
      {.kind = rollout::OrderKind::pause, .place = "pause", .fault = "pause.json is damaged"});
}

/// Returns whether the settings have changed.
bool Node::follow_config() {
  const bool is_asked = file_ && std::exchange(hup, false) && is_service_;
  if (is_asked) written_at_.reset();
  if (!watch_->update(reading_, is_asked, now().boot)) return false;
  if (!file_)
    throw Violation(format("node {} takes an empty config file without HUP", hardware_.number));
  adopt_config();
  return true;
}

void Node::adopt_config() {
  ++settings_version_;
  ++site_.changes[hardware_.number];
  hardware_.config_bad = file_->bad;
  if (file_->bad) return;
  // The back-off counts in periods, and an attempt may have begun under the old one.
  if (config_ && file_->settings.period > settings().period) checker.prompted();
  config_ = file_;
  hardware_.settings = {config_, &config_->settings};
}

std::vector<reboot::LockName> Node::every_lock() const {
  std::vector<reboot::LockName> locks{{false, "reboot"}};
  for (const auto& [group, slots] : site_.group_slots) locks.push_back({true, "reboot/" + group});
  return locks;
}

/// Returns the holds that this node's coordinator has on `lock`, and has not released.
std::vector<const core::Hold*> Node::holds_of(const reboot::LockName& lock) {
  std::vector<const core::Hold*> own;
  for (const core::Hold& hold : agent_of(lock.fleet).lock(lock.name).holds) {
    const bool is_own = lock.fleet ? hold.terms.party.node->id == std::to_string(hardware_.number)
                                   : hold.terms.owner != "job";
    if (is_own && !hold.ending) own.push_back(&hold);
  }
  return own;
}

void Node::require_that_holds_are_known() {
  const auto& attempt = stored_.attempts.open;
  for (const reboot::LockName& lock : every_lock()) {
    for (const core::Hold* hold : holds_of(lock)) {
      const bool known = attempt && attempt->holds.owner == hold->terms.owner &&
                         (!lock.fleet || std::count(attempt->holds.slots.begin(),
                                                    attempt->holds.slots.end(), lock.name) > 0);
      if (!known)
        throw Violation(format("node {} holds {}, and no stored attempt knows of that",
                               hardware_.number, lock.name));
    }
  }
}

std::string Node::unrest() const {
  if (hardware_.sentinel) return "its sentinel wants a reboot";
  if (stored_.attempts.open) return "its attempt is open";
  if (hardware_.orders.last(rollout::OrderKind::request) != nullptr)
    return "its request is still there";
  if (verdict.state != reboot::NodeState::idle) return "it is not idle";
  return checker.debt();
}

/// A step that only polls finds the same world as the step before it, so it needs no new rehearsal.
void Node::check_status() {
  const std::int64_t changes =
      site_.changes[hardware_.number] + fleet_->agent.changes() + hardware_.agent.changes();
  if (std::exchange(rehearsed_changes_, changes) == changes && time() < rehearsed_at_ + 1min)
    return;
  rehearsed_at_ = time();
  const reboot::Verdict status = require_true_status(hardware_, stored_, *fleet_, time());
  ++site_.tally[format("state {}", name_of(status.state))];
  if (status.cause) ++site_.tally[format("cause {}", name_of(*status.cause))];
}

void Node::observe(reboot::Observations& seen) {
  ++site_.steps;
  if (++decisions_in_a_row_ > 1000) throw Violation(format("node {} spins", hardware_.number));
  may_crash();
  require_that_holds_are_known();
  follow_config();
  check_status();

  seen.settings_version = settings_version_;
  seen.config_still_at = watch_->still_at();
  seen.terminating = terminating;
  FakeMachine::observe(seen);
  agents_->locks.step();
  const reboot::Order* resume = seen.orders.last(rollout::OrderKind::resume);
  if (resume != nullptr && std::exchange(resume_seen_, resume->id) != resume->id)
    checker.sees_resume();
  if (!fleet_resume.empty() && !stored_.needs.requests.has_finished(fleet_resume))
    checker.may_see_fleet_resume();
}

/// What happens during a sync has to count for the step that follows it.
void Node::sync_slowly(const reboot::State& state) {
  const auto precedes = [&](reboot::StepName step) {
    return state.attempts.open && name_of_step(state.attempts.open->step) == step;
  };
  site_.record(hardware_.number, "slow sync");
  checker.synced_slowly();
  if (precedes(reboot::StepName::checking)) checker.health_wait_runs(time());
  if (precedes(reboot::StepName::preparing) && site_.dice.one_in(3)) damage_pause();
  if (precedes(reboot::StepName::rebooting) &&
      std::get<reboot::Rebooting>(state.attempts.open->step).in_last_look && site_.dice.one_in(2)) {
    site_.record(hardware_.number, "limits lowered before the last look");
    hardware_.agent.rules.policies["reboot"].max_hold = site_.dice.between(10min, 30min);
    hardware_.agent.enforce_limits();
  }
  pass_time(site_.dice.between(1s, 30s), {});
}

std::string Node::store(const reboot::State& state) {
  may_crash();
  if (state.attempts.open && (!stored_.attempts.open || stored_.attempts.open->step.index() !=
                                                            state.attempts.open->step.index()))
    config_was_changing_ = config_is_changing();
  if (site_.mishap(20)) sync_slowly(state);
  if (hardware_.faults.disk_full) {
    checker.could_not_store();
    return storage_fault();
  }
  checker.stored();
  ++site_.changes[hardware_.number];
  FakeMachine::store(state);
  stored_ = state;
  may_crash();
  return "";
}

}  // namespace nodelock::sim
