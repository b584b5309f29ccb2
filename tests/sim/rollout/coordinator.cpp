#include "tests/sim/rollout/coordinator.h"

namespace nodelock::sim {

using Kind = reboot::Effect::Kind;
using reboot::Completion;

class SimulatedCoordinator::FleetLine final : public reboot::AgentLine {
 public:
  explicit FleetLine(SimulatedCoordinator& owner)
      : owner_(owner), line_(owner.stage_, owner.actor_, owner.hardware_.number) {}

  Result call(const Request& request, const reboot::Stop& stop) override {
    const auto meanwhile = [&] {
      owner_.keep_up();
      owner_.agents_->step();
      return stop();
    };
    Result answer = stop ? line_.call(request, meanwhile) : line_.call(request);
    owner_.hardware_.agent.advance(owner_.time());
    return answer;
  }
  void step(Talker& talker) override { line_.step(talker, owner_.now().boot); }

 private:
  SimulatedCoordinator& owner_;
  sim::Line line_;
};

SimulatedCoordinator::SimulatedCoordinator(Stage& stage, Promises& promises, Server& server,
                                           std::size_t node)
    : FakeMachine(own_hardware_, nullptr),
      stage_(stage),
      promises_(promises),
      server_(server),
      own_hardware_{.number = node,
                    .booted_at = -24h,
                    .hooks_in_a_folder = 1,
                    .settings = std::make_shared<reboot::Settings>(server.settings)} {}

void SimulatedCoordinator::live() {
  for (;;) {
    try {
      serve();
    } catch (const Crash&) {
      stage_.record(server_.shuts_down    ? "clean shutdown"
                    : server_.loses_power ? "power cut"
                    : goes_down_at_       ? "shutdown"
                                          : "crash",
                    server_.name);
    } catch (...) {
      end_process();
      throw;
    }
    end_process();
    server_.crashes = false;
    server_.loses_power = server_.loses_power || std::exchange(server_.shuts_down, false);
    has_been_told_to_stop_ = false;
    if (std::exchange(server_.loses_state, false)) {
      stage_.record("lost state", server_.name);
      hardware_.state_text.clear();
    }
    goes_down_at_ || server_.loses_power ? boot() : actor_.sleep(stage_.dice().between(1s, 20s));
  }
}

void SimulatedCoordinator::serve() {
  using News = rollout::Listener::News;
  reboot::World world(*this, start_process());
  reboot::Driver driver(world, parse_state(hardware_.state_text));
  for (News news = News::an_order_to_work;;) {
    const reboot::Plan last = driver.make_pass(
        news == News::an_order_to_work ? reboot::Trigger::order : reboot::Trigger::period);
    stage_.record("pass", format("{}: {}", server_.name, last.verdict->text));
    if (has_been_told_to_stop_) throw Crash{};
    const bool was_healthy = last.memory.state.attempts.health.failure == std::nullopt;
    sleep(last.look_again, [&] {
      return (news = agents_->fleet.take_news()) != News::none || server_.shuts_down ||
             (last.watches_health && is_healthy() != was_healthy);
    });
  }
}

/// A reboot may take longer than a node takes to fall silent. A victim may stay away for long.
void SimulatedCoordinator::boot() {
  stage_.power_off(hardware_.number);
  server_.off_since = stage_.now();
  const bool stays_away = server_.is_victim && stage_.mishap(server_.is_out() ? 1 : 2);
  actor_.sleep(stays_away ? stage_.dice().between(5min, 40min)
                          : stage_.dice().between(10s, stage_.mishap(3) ? 4min : 40s));
  ++hardware_.boots;
  hardware_.booted_at = stage_.now();
  goes_down_at_.reset();
  server_.loses_power = false;
  if (std::exchange(server_.gets_new_id, false)) {
    stage_.record("new id", server_.name);
    stage_.give_new_id(hardware_.number);
    for (Order& request : server_.requests) request.may_be_cancelled = true;
  }
  if (server_.image) {
    stage_.record("clone", server_.name);
    hardware_.state_text = *std::exchange(server_.image, std::nullopt);
  }
  stage_.power_on(hardware_.number);
  promises_.booted(server_);
  actor_.sleep(1s);
}

void SimulatedCoordinator::keep_up() {
  if (server_.crashes || server_.loses_power ||
      goes_down_at_.value_or(Micros::max()) <= stage_.now())
    throw Crash{};
  hardware_.agent.advance(stage_.now());
}

void SimulatedCoordinator::doze(Micros most) {
  actor_.doze(time() + std::min<Micros>({most, 10s, agents_->wake_at() - now().boot}));
  keep_up();
}

void SimulatedCoordinator::observe(reboot::Observations& seen) {
  keep_up();
  if (std::exchange(decided_at_, stage_.now()) != stage_.now()) decisions_in_a_row_ = 0;
  if (++decisions_in_a_row_ > 1000) throw Violation(format("{} spins", server_.name));
  hardware_.sentinel = server_.sentinel_since.has_value();
  hardware_.is_primary = server_.is_primary;
  seen.terminating = has_been_told_to_stop_ = server_.shuts_down;
  FakeMachine::observe(seen);
}

std::string SimulatedCoordinator::store(const reboot::State& state) {
  FakeMachine::store(state);
  // An image of a node in the middle of an attempt would finish that attempt, as its original does.
  if (!state.attempts.open) server_.state = hardware_.state_text;
  if (server_.is_victim && stage_.mishap(60)) throw Crash{};
  return "";
}

std::unique_ptr<reboot::AgentLine> SimulatedCoordinator::connect(bool fleet) {
  return fleet ? std::make_unique<FleetLine>(*this) : FakeMachine::connect(false);
}

Completion SimulatedCoordinator::run_command(const reboot::Effect& effect,
                                             const reboot::Stop& stop) {
  Dice& dice = stage_.dice();
  if (effect.kind == Kind::check_health) {
    pass_time(dice.between(1ms, 1s), reboot::never_stop);
    return is_healthy() ? Completion{} : failure("exited with 1");
  }
  if (effect.kind == Kind::reboot) {
    promises_.work_begins(server_, false);
    goes_down_at_ = stage_.now() + dice.between(1ms, 5s);
    return {};
  }

  if (!effect.node.empty()) stage_.record("tells of another node", effect.node);
  const bool is_action = effect.kind == Kind::run_action;
  if (is_action) promises_.work_begins(server_, true);
  if (!is_action && effect.stage == reboot::Stage::pre_reboot) promises_.drain_begins(server_);
  if (!is_action && effect.stage == reboot::Stage::healthy)
    promises_.back_in_service(server_, true);
  const bool is_slow =
      effect.stage == reboot::Stage::pre_reboot || effect.stage == reboot::Stage::post_reboot;
  if (!pass_time(dice.between(1ms, is_slow ? 40s : 3s), stop)) return failure("was stopped");
  if (is_action && server_.action_fails) return failure("exited with 1");
  if (!is_action && effect.stage == reboot::Stage::abort) promises_.back_in_service(server_, false);
  return {};
}

}  // namespace nodelock::sim
