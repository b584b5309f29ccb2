#include "tests/sim/reboot/rehearsal.h"

#include "cli/reboot/service/forecast.h"
#include "protocol/base/text.h"

namespace nodelock::sim {
namespace {

using reboot::Cause;
using reboot::NodeState;

class Rehearsal final : public Host {
 public:
  Rehearsal(Machine& machine, FleetState& fleet, Micros now) : Host(machine, fleet), time_(now) {}

  std::string store(const reboot::State&) override { return storage_fault(); }
  Micros time() const override { return time_; }

  /// Nothing changes between two deadlines, so a coordinator that polls may sleep through that
  /// time.
  reboot::Completion act(const reboot::Plan& plan, const reboot::Stop& stop) override {
    const reboot::Pass& pass = plan.memory.pass;
    if (pass.phase != reboot::Phase::choosing || plan.action.span == 0ms)
      return Host::act(plan, stop);
    renew_others();
    const Micros left = pass.waiting_since + settings().lock_wait - now().boot;
    pass_time(std::max<Micros>(plan.action.span, std::min(left, fleet_.agent.due() - time_)), stop);
    return {};
  }

 private:
  bool pass_time(Micros span, const reboot::Stop& stop) override {
    for (const Micros until = time_ + span; time_ < until;) {
      renew_others();
      Micros step = 150s;
      for (const core::Hold& hold : machine_.agent.lock("reboot").holds)
        step = std::min<Micros>(step, std::max<Micros>(hold.terms.ttl / 2, 1s));
      for (const auto& [lock, kept] : kept_) {
        if (kept.renew_at > time_) step = std::min(step, kept.renew_at - time_);
      }
      time_ = std::min({until, time_ + step, machine_.agent.due(), fleet_.agent.due()});
      machine_.agent.advance(time_);
      fleet_.agent.advance(time_);
      renew();
      if (stop()) return false;
    }
    return true;
  }

  /// Whoever has been renewing a hold goes on with that.
  void renew_others() {
    for (const reboot::LockName& lock : locks_of(settings(), {})) {
      std::vector<Token> renewed;
      for (const core::Hold& hold : agent_of(lock).lock(lock.name).holds) {
        const bool is_own = lock.fleet
                                ? hold.terms.party.node->id == std::to_string(machine_.number)
                                : hold.terms.owner != "job";
        const bool by_run = hold.terms.boot == core::BootBinding::until_release;
        if (!is_own && (by_run || hold.deadline > hold.acquired + hold.terms.ttl))
          renewed.push_back(hold.token);
      }
      for (const Token token : renewed) agent_of(lock).call(0, Renew{lock.name, {.token = token}});
    }
  }

  /// `status` runs no hook and no check, so it can only expect them to succeed.
  reboot::Completion run(const reboot::Plan&, const reboot::Stop&) override { return {}; }

  Micros time_;
};

/// Returns whether `status` shows a failure that only trying again can tell to be over.
bool shows_last_failure(const reboot::Verdict& status, const reboot::State& stored) {
  if (status.state != NodeState::failed) return false;
  if (stored.failing && stored.last_failure && status.cause == stored.last_failure->cause)
    return true;
  return stored.attempt && stored.attempt->repairs &&
         status.cause == stored.attempt->repairs->why.cause;
}

/// Returns the moments from which the wait that `verdict` names is counted.
std::vector<reboot::Stamp> counted_from(const reboot::Verdict& verdict, const reboot::State& stored,
                                        const reboot::Orders& orders) {
  std::vector<reboot::Stamp> moments;
  if (verdict.cause == Cause::interval && stored.last_reboot)
    moments.push_back(stored.last_reboot->at);
  if (verdict.cause == Cause::jitter && stored.findings.needed_since)
    moments.push_back(*stored.findings.needed_since);
  if (verdict.cause == Cause::jitter && orders.request) moments.push_back(orders.request->at);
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

reboot::Verdict require_true_status(const Machine& machine, const reboot::State& stored,
                                    const FleetState& fleet, Micros now) {
  Machine machine_copy = machine;
  FleetState fleet_copy = fleet;
  Rehearsal world(machine_copy, fleet_copy, now);
  reboot::Verdict status = reboot::Forecast(world, stored, reboot::Running::none).verdict;
  if (shows_last_failure(status, stored)) return status;

  const reboot::Stamp began = world.now();
  const reboot::Verdict once =
      *reboot::Driver(world, stored).make_pass(reboot::Trigger::once).verdict;
  if (status.code == once.code) return status;
  // A pass that finishes a recovery ends with that news. `status` goes on to show the halt.
  if (status.state == NodeState::halted && stored.attempt && once.state != NodeState::rebooting)
    return status;
  // While the pass waited, a hold has halted its lock, or the window has closed.
  const bool time_has_decided = once.state == NodeState::halted || once.cause == Cause::window;
  if (world.time() > now && time_has_decided && (status.code || once.cause == Cause::window))
    return status;
  // The pass has waited for no lock, and a hold of another node has halted one during the delay.
  const bool only_delayed =
      world.time() > now && world.time() <= now + machine.config->settings.reboot_delay;
  if (only_delayed && once.state == NodeState::halted) return status;
  if (has_caught_up(began, world.now(), counted_from(once, stored, machine.orders))) return status;
  throw Violation(format("on node {}, status says {}, but --once says {}", machine.number,
                         in_words(status), in_words(once)));
}

}  // namespace nodelock::sim
