#include "tests/sim/machine/fake_machine.h"

#include "cli/reboot/planner/clock.h"
#include "cli/reboot/planner/own_orders.h"
#include "cli/reboot/planner/state_fields.h"
#include "protocol/base/json_fields.h"
#include "protocol/base/text.h"
#include "tests/sim/seeds.h"

namespace nodelock::sim {

using reboot::Completion;
using reboot::Effect;

/// A connection to an agent in this process. Whatever does not wait is answered at once.
class FakeMachine::Line final : public reboot::AgentLine {
 public:
  Line(FakeMachine& machine, bool fleet) : machine_(machine), fleet_(fleet) {}
  ~Line() override { hang_up(); }

  Result call(const Request& request, const reboot::Stop& stop) override {
    if (!machine_.reaches(fleet_)) return no_answer();
    std::optional<Result> answer = send(0, request);
    if (const Millis* wait = wait_of(request); !answer) {
      machine_.pass_time(*wait + 1ms,
                         [&] { return stop() || !machine_.reaches(fleet_) || (answer = take(0)); });
    }
    hang_up();
    return answer.value_or(no_answer());
  }

  void step(Talker& talker) override {
    const BootTime now = machine_.now().boot;
    for (bool has_news = true; has_news;) {
      has_news = false;
      for (const auto& [number, open] : std::map(open_)) {
        if (const auto answer = take(number)) talker.on_answer(number, *answer, now);
      }
      for (const auto& [number, await] : std::map(awaits_)) {
        const Result answer = machine_.fleet_->serve(0, await.first, machine_.time());
        if (std::get<Named>(answer).name == await.first.version && now < await.second) continue;
        awaits_.erase(number);
        talker.on_answer(number, answer, now);
      }
      const Talker::Output output = talker.advance(now);
      if (output.hangs_up) hang_up();
      if (!machine_.reaches(fleet_) &&
          !(output.requests.empty() && open_.empty() && awaits_.empty())) {
        hang_up();
        return talker.on_disconnect(no_answer(), now);
      }
      for (const auto& [number, request] : output.requests) {
        if (const auto* await = std::get_if<AwaitNotes>(&request)) {
          awaits_[number] = {*await, now + await->wait};
          has_news = true;
          continue;
        }
        const auto answer = send(number, request);
        if (answer) talker.on_answer(number, *answer, now);
        has_news = has_news || answer;
      }
    }
  }

 private:
  static Error no_answer() { return {Code::unavailable, "no answer"}; }
  LockAgent& agent() { return machine_.agent_of(fleet_); }

  std::optional<Result> send(std::int64_t number, const Request& request) {
    const std::size_t node = machine_.hardware_.number;
    const std::string* lock = lock_name(request);
    if (lock == nullptr) return machine_.fleet_->serve(node, request, machine_.time());
    open_[number] = {agent().submit(node, request), *lock};
    return take(number);
  }

  std::optional<Result> take(std::int64_t number) {
    auto answer = agent().take_answer(open_.at(number).first);
    if (answer) open_.erase(number);
    return answer;
  }

  void hang_up() {
    awaits_.clear();
    for (const auto& [number, open] : std::exchange(open_, {}))
      agent().withdraw(open.first, open.second);
  }

  FakeMachine& machine_;
  bool fleet_;
  std::map<std::int64_t, std::pair<core::Ticket, std::string>> open_;
  std::map<std::int64_t, std::pair<AwaitNotes, BootTime>> awaits_;
};

reboot::State parse_state(const std::string& text) {
  return text.empty() ? reboot::State{} : parse_stored<reboot::State>(text, reboot::state_format);
}

reboot::Agents& FakeMachine::start_process() {
  watches_health_ = false;
  return agents_.emplace(reboot::Agents{reboot::Locks(*this), reboot::FleetLine(*this)});
}

std::uint64_t FakeMachine::random() {
  return std::hash<std::string>{}(format("{} {} {}", hardware_.number, time().count(), ++draws_));
}

reboot::Stamp FakeMachine::now() {
  constexpr WallTime start{500'000h};
  return {start + time() + hardware_.wall_offset, BootTime{time() - hardware_.booted_at},
          std::to_string(hardware_.boots), hardware_.soft_reboots};
}

void FakeMachine::observe(reboot::Observations& seen) {
  seen.config_fault = hardware_.config_bad ? "the config file is bad" : "";
  seen.orders = hardware_.orders;
  seen.command_run_for = hardware_.command_run_for;
  seen.actions = {"restart"};
  seen.jitter_share = static_cast<double>(hardware_.number) / 8;
  seen.random = random();
  seen.kernel = std::to_string(hardware_.kernel);
  seen.health.reset();
  if (watches_health_) seen.health.emplace();
  if (watches_health_ && !is_healthy())
    seen.health->failure = failed(rollout::Cause::health, "the check fails");
  if (settings().has_sentinel_file()) seen.sentinel_file = {.needed = hardware_.sentinel};
}

void FakeMachine::look(const Effect& effect, const reboot::State&, reboot::Observations& seen,
                       const reboot::Stop&) {
  const Faults& faults = hardware_.faults;
  if (effect.kind == Effect::Kind::ask_sentinel) {
    seen.answers.sentinel = {.needed = hardware_.sentinel && !faults.sentinel_fails,
                             .failure = faults.sentinel_fails ? "exited with 2" : "",
                             .kernel = hardware_.sentinel && hardware_.new_kernel
                                           ? std::to_string(hardware_.kernel + 1)
                                           : ""};
  } else if (effect.kind == Effect::Kind::ask_last_if) {
    seen.answers.last_if = {hardware_.is_primary};
  } else if (effect.kind == Effect::Kind::ask_blockers) {
    seen.answers.blockers = {
        faults.blocked || faults.inhibited ? "it objects" : "", {}, faults.inhibited};
  } else if (effect.kind == Effect::Kind::list_services) {
    seen.answers.services.emplace();
  } else if (effect.stage == reboot::Stage::pre_reboot && faults.hooks_unreadable) {
    seen.hooks[effect.stage] = {.failure = "the folder is a link to nothing"};
  } else {
    auto& paths = seen.hooks[effect.stage].paths;
    for (std::size_t i = 0; i < hardware_.hooks_in_a_folder; ++i)
      paths.push_back(format("{}/{}", name_of(effect.stage), i));
  }
}

std::string FakeMachine::storage_fault() {
  return hardware_.faults.disk_full ? "the disk is full" : "";
}

std::string FakeMachine::store(const reboot::State& state) {
  if (hardware_.faults.disk_full) return storage_fault();
  hardware_.state_text = stored_text(state, reboot::state_format);
  if (parse_state(hardware_.state_text) != state)
    throw Violation("the state does not come back from its stored text");
  return "";
}

Completion FakeMachine::run(const reboot::Plan& plan, const reboot::Stop& stop) {
  if (plan.effect.kind != Effect::Kind::remove_spent_orders) return run_command(plan.effect, stop);
  if (hardware_.faults.disk_full) return failure("the disk fails", Code::storage);
  for (const reboot::Order& spent : spent_orders(plan.memory.state, hardware_.orders, now()))
    take_back(spent.place);
  return {};
}

Completion FakeMachine::reboot(const reboot::Plan& plan, const reboot::Stop& stop,
                               const std::function<void()>& begins) {
  if (stop()) return {.postponed = true};
  hardware_.command_run_for = plan.attempt()->at;
  begins();
  return run_command(plan.effect, stop);
}

reboot::Order FakeMachine::give(reboot::Order order) {
  const reboot::State state = parse_state(hardware_.state_text);
  order.id = format("o{}", ++hardware_.orders_given);
  order.at = now();
  if (clock_is_behind(state, hardware_.orders, order.at)) order.at.clock_behind = true;
  order = merged_with(hardware_.orders, order, state).standing;
  take_back(order.place);
  return hardware_.orders.all.emplace_back(order);
}

void FakeMachine::take_back(const std::string& place) {
  std::erase_if(hardware_.orders.all,
                [&](const reboot::Order& order) { return order.place == place; });
}

bool FakeMachine::reaches(bool fleet) const {
  return !(fleet ? hardware_.faults.cut_off : hardware_.faults.agent_down);
}

std::unique_ptr<reboot::AgentLine> FakeMachine::connect(bool fleet) {
  return std::make_unique<Line>(*this, fleet);
}

bool FakeMachine::sleep(BootTime until, const reboot::Stop& stop) {
  for (;; doze(until - now().boot)) {
    agents_->step();
    if (stop && stop()) return false;
    if (now().boot >= until) return true;
  }
}

}  // namespace nodelock::sim
