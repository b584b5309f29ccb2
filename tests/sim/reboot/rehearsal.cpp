#include "tests/sim/reboot/rehearsal.h"

#include "cli/reboot/driver/forecast.h"
#include "protocol/base/text.h"

namespace nodelock::sim {
namespace {

using reboot::Cause;
using reboot::NodeState;

class Rehearsal final : public FakeMachine {
 public:
  Rehearsal(Hardware& hardware, FakeFleet& fleet, Micros now)
      : FakeMachine(hardware, &fleet), time_(now) {}
  ~Rehearsal() override { end_process(); }

  using FakeMachine::start_process;
  bool is_down = false;
  std::string store(const reboot::State&) override { return storage_fault(); }
  Micros time() const override { return time_; }

  /// Nothing changes between two deadlines, so a coordinator that polls may sleep through that
  /// time. `left` is what remains of its wait.
  void skip(Micros least, Micros left, const reboot::Stop& stop) {
    renew_others();
    pass_time(std::max(least, std::min(left, fleet_->agent.due() - time_)), stop);
  }

 private:
  void doze(Micros most) override {
    renew_others();
    Micros step = std::min<Micros>(most, 150s);
    for (const core::Hold& hold : hardware_.agent.lock("reboot").holds)
      step = std::min<Micros>(step, std::max<Micros>(hold.terms.ttl / 2, 1s));
    step = std::min(step, std::max<Micros>(agents_->locks.wake_at() - now().boot, 1s));
    time_ = std::min({time_ + step, hardware_.agent.due(), fleet_->agent.due()});
    hardware_.agent.advance(time_);
    fleet_->agent.advance(time_);
  }

  /// Whoever has been renewing a hold goes on with that.
  void renew_others() {
    for (const reboot::LockName& lock : locks_of(settings())) {
      std::vector<Token> renewed;
      for (const core::Hold& hold : agent_of(lock.fleet).lock(lock.name).holds) {
        const bool is_own = lock.fleet
                                ? hold.terms.party.node->id == std::to_string(hardware_.number)
                                : hold.terms.owner != "job";
        const bool by_run = hold.terms.boot == core::BootBinding::until_release;
        if (!is_own && (by_run || hold.deadline > hold.acquired + hold.terms.ttl))
          renewed.push_back(hold.token);
      }
      for (const Token token : renewed)
        agent_of(lock.fleet).call(0, Renew{lock.name, {.token = token}});
    }
  }

  bool is_healthy() override { return !is_down; }

  /// `status` runs no hook and no check, so it can only expect them to succeed.
  reboot::Completion run_command(const reboot::Effect& effect, const reboot::Stop&) override {
    is_down = is_down && effect.kind != reboot::Effect::Kind::check_health;
    return {};
  }

  Micros time_;
};

class Hurried final : public reboot::World {
 public:
  explicit Hurried(Rehearsal& machine) : World(machine, machine.start_process()), fake_(machine) {}

  reboot::Completion act(const reboot::Plan& plan, const reboot::Stop& stop) override {
    const auto* step =
        plan.attempt() ? std::get_if<reboot::Locking>(&plan.attempt()->step) : nullptr;
    if (step == nullptr || !step->pass.seeking.is_choosing() || plan.effect.span == 0ms)
      return World::act(plan, stop);
    fake_.skip(plan.effect.span,
               step->pass.seeking.since() + fake_.settings().lock_wait - fake_.now().boot, stop);
    return {};
  }

 private:
  Rehearsal& fake_;
};

/// Returns whether `status` shows a failure that only trying again can tell to be over.
bool shows_last_failure(const reboot::Verdict& status, const reboot::State& stored) {
  if (status.state != NodeState::failed) return false;
  if (stored.attempts.trouble.stands && stored.attempts.trouble.last &&
      status.cause == stored.attempts.trouble.last->cause)
    return true;
  return stored.attempts.open && stored.attempts.trouble.repairs &&
         status.cause == stored.attempts.trouble.repairs->why.cause;
}

/// Returns the moments from which the wait that `verdict` names is counted.
std::vector<reboot::Stamp> counted_from(const reboot::Verdict& verdict, const reboot::State& stored,
                                        const reboot::Orders& orders) {
  std::vector<reboot::Stamp> moments;
  if (verdict.cause == Cause::interval && stored.needs.last_reboot)
    moments.push_back(stored.needs.last_reboot->at);
  if (verdict.cause == Cause::jitter && stored.needs.findings.needed_since)
    moments.push_back(*stored.needs.findings.needed_since);
  const reboot::Order* request = orders.last(rollout::OrderKind::request);
  if (verdict.cause == Cause::jitter && request != nullptr) moments.push_back(request->at);
  return moments;
}

/// When a clock that was set back passes a moment of an earlier boot, that moment looks recent.
bool has_caught_up(const reboot::Stamp& before, const reboot::Stamp& after,
                   const std::vector<reboot::Stamp>& moments) {
  return std::any_of(moments.begin(), moments.end(), [&](const reboot::Stamp& moment) {
    return !moment.same_boot(before) && before.wall < moment.wall && moment.wall <= after.wall;
  });
}

std::string in_words(const reboot::Verdict& verdict) {
  return format("{} ({})", verdict.code ? name_of(*verdict.code) : "0", verdict.text);
}

}  // namespace

reboot::Verdict require_true_status(const Hardware& machine, const reboot::State& stored,
                                    const FakeFleet& fleet, Micros now) {
  Hardware machine_copy = machine;
  FakeFleet fleet_copy = fleet;
  Rehearsal world(machine_copy, fleet_copy, now);
  world.is_down = stored.attempts.health.failure.has_value();
  Hurried hurried(world);
  reboot::Verdict status = reboot::Forecast(hurried, stored, reboot::Running::none).verdict;
  if (shows_last_failure(status, stored)) return status;

  const reboot::Stamp began = world.now();
  const reboot::Plan last = reboot::Driver(hurried, stored).make_pass(reboot::Trigger::once);
  const reboot::Verdict& once = *last.verdict;
  if (status.code == once.code) return status;
  // A pass that finishes a recovery ends with that news. `status` goes on to show the halt.
  if (status.state == NodeState::halted && stored.attempts.open &&
      once.state != NodeState::rebooting)
    return status;
  // While the pass waited, a hold has halted its lock, or the window has closed.
  const bool time_has_decided = once.state == NodeState::halted || once.cause == Cause::window;
  if (world.time() > now && time_has_decided && (status.code || once.cause == Cause::window))
    return status;
  // The pass has waited for no lock, and a hold of another node has halted one during the delay.
  const bool only_delayed =
      world.time() > now && world.time() <= now + machine.settings->reboot_delay;
  if (only_delayed && once.state == NodeState::halted) return status;
  // While the pass waited for the fleet, the slots that it could not release have certainly ended.
  if (world.time() > now && status.code == Code::unavailable && stored.attempts.open &&
      !last.memory.state.attempts.open)
    return status;
  // While the pass waited to release its slots, the node's own pause has ended.
  const reboot::Order* pause = machine.orders.last(rollout::OrderKind::pause);
  if (status.cause == Cause::pause && stored.attempts.open && pause != nullptr &&
      pause->left(began) > 0s && pause->left(world.now()) <= 0s)
    return status;
  if (has_caught_up(began, world.now(), counted_from(once, stored, machine.orders))) return status;
  throw Violation(format("on node {}, status says {}, but --once says {}", machine.number,
                         in_words(status), in_words(once)));
}

}  // namespace nodelock::sim
