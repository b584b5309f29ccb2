#include "tests/scenarios/scene.h"

#include "cli/rollout/orders/notes.h"
#include "protocol/base/duration.h"
#include "protocol/base/failure.h"
#include "protocol/base/text.h"

namespace nodelock::sim {
namespace {

using Kind = reboot::Effect::Kind;

std::string in_words(const reboot::Verdict& verdict) {
  return format("{}{} {}: {}", name_of(verdict.state),
                verdict.cause ? format(" ({})", name_of(*verdict.cause)) : "",
                verdict.code ? exit_code(*verdict.code) : 0, verdict.text);
}

/// Returns "" for what only keeps the coordinator's own books.
std::string in_words(const reboot::Effect& effect) {
  const std::string lock = effect.locks.empty() ? "" : effect.locks.front().name;
  const std::string span = format_duration(effect.span);
  switch (effect.kind) {
    case Kind::take_lock:
      return format("take {}, waiting up to {}", lock, span);
    case Kind::renew_locks:
      return format("renew for {}", span);
    case Kind::extend_slots:
      return format("extend {} by {}", lock, span);
    case Kind::release_lock:
      return format("release {}{}", lock, effect.span > 0ms ? " after " + span : "");
    case Kind::resume_lock:
      return format("resume {}", lock);
    case Kind::post_row:
      return "post the row";
    case Kind::ask_to_look:
      return "ask the nodes that go first to look";
    case Kind::run_hook:
    case Kind::check_health:
    case Kind::run_action:
    case Kind::reboot:
      return "run " + effect.subject;
    default:
      return "";
  }
}

}  // namespace

class Scene::Traced final : public reboot::World {
 public:
  explicit Traced(Scene& scene) : World(scene, scene.start_process()), scene_(scene) {}

  reboot::Completion act(const reboot::Plan& plan, const reboot::Stop& stop) override {
    if (const std::string line = in_words(plan.effect); !line.empty()) scene_.write("  " + line);
    return World::act(plan, stop);
  }

 private:
  Scene& scene_;
};

Scene::Scene(Theatre& theatre) : Scene(theatre, std::make_shared<reboot::Settings>()) {}

Scene::Scene(Theatre& theatre, const std::shared_ptr<reboot::Settings>& settings)
    : FakeMachine(own_hardware_, &theatre.fleet),
      config(*settings),
      faults(own_hardware_.faults),
      theatre_(theatre),
      own_hardware_{.number = theatre.machines.size() + 1,
                    .booted_at = -24h,
                    .sentinel = true,
                    .hooks_in_a_folder = 1,
                    .settings = settings} {
  theatre.machines.push_back(&own_hardware_);
  config.agent_timeout = 5s;
  config.sentinel_command = "sentinel";
  config.reboot_command = "reboot";
  config.hooks_dir = "hooks";
  config.health_checks = {"check"};
  config.health_wait = 2s;
  config.lock_wait = 1min;
  config.on_expiry = rollout::OnLoss::free;
}

void Scene::write(std::string_view line) {
  theatre_.trace += format("{:>9} {} {}\n", format_duration(time()), hardware_.number, line);
}

void Scene::doze(Micros most) {
  if (agents_) most = std::min(most, std::max<Micros>(agents_->wake_at() - now().boot, 1s));
  Micros until = std::min(time() + std::min<Micros>(most, 1min), fleet_->agent.due());
  for (Hardware* machine : theatre_.machines) until = std::min(until, machine->agent.due());
  theatre_.time = until;
  for (Hardware* machine : theatre_.machines) machine->agent.advance(until);
  fleet_->agent.advance(until);
}

void Scene::observe(reboot::Observations& seen) {
  FakeMachine::observe(seen);
  seen.terminating = terminating;
  // It is the same in each pass, so that a trace does not depend on how often it was drawn.
  seen.random = std::hash<std::string>{}(format("{} {}", hardware_.number, time().count()));
}

reboot::Completion Scene::run_command(const reboot::Effect& effect, const reboot::Stop& stop) {
  if (auto deed = deeds_.extract(effect.subject)) deed.mapped()();
  if (effect.kind != Kind::reboot && !pass_time(1s, stop)) {
    write("  it is stopped");
    return failure("was stopped");
  }
  return failing.contains(effect.subject) ? failure("exited with 1") : reboot::Completion{};
}

void Scene::pass(reboot::Trigger trigger) {
  write(trigger == reboot::Trigger::once ? "--once" : "a pass of the service");
  try {
    Traced world(*this);
    const reboot::Plan last =
        reboot::Driver(world, parse_state(hardware_.state_text)).make_pass(trigger);
    agents_->step();
    write("  -> " + in_words(*last.verdict));
    if (trigger != reboot::Trigger::once)
      write(format("  the next comes in {}", format_duration(last.look_again - now().boot)));
  } catch (const Crash&) {
    write("  crash");
  }
  end_process();
  terminating = false;
}

void Scene::quietly() {
  const std::size_t size = theatre_.trace.size();
  once();
  theatre_.trace.erase(size, theatre_.trace.rfind('\n', theatre_.trace.size() - 2) + 1 - size);
}

void Scene::status() {
  reboot::World world(*this, start_process());
  const reboot::State state = parse_state(hardware_.state_text);
  write("status -> " + in_words(reboot::Forecast(world, state, reboot::Running::none).verdict));
  for (const rollout::PastAttempt& past : state.attempts.history)
    write(format("  history: {} {}", name_of(past.outcome), past.count));
  end_process();
}

void Scene::wait(Micros span) {
  for (const Micros until = time() + span; time() < until;) doze(until - time());
}

void Scene::boot() {
  wait(30s);
  ++hardware_.boots;
  hardware_.booted_at = time();
  hardware_.sentinel = hardware_.sentinel && faults.sentinel_sticks;
  write("boot");
  wait(10s);
}

void Scene::request(bool urgent, const std::string& action) {
  write(format("request{} {}", urgent ? " --now" : "", action));
  wait(1s);
  give({.action = action, .now = urgent});
}

void Scene::pause(Millis length) {
  write("pause");
  give({.kind = rollout::OrderKind::pause, .length = length});
}

void Scene::cancel() {
  write("cancel");
  take_back("request");
  take_back("action");
  give({.kind = rollout::OrderKind::cancel});
}

void Scene::resume() {
  write("resume");
  if (const auto halt = hardware_.agent.lock("reboot").halt)
    hardware_.agent.call(0, Resume{"reboot", halt->token});
  give({.kind = rollout::OrderKind::resume});
}

void Scene::post(const rollout::Order& order) {
  fleet_->serve(0, note_for(order, now().wall), time());
}

void Scene::request_of_fleet(bool urgent, const std::string& action) {
  write(format("request --node{} {}", urgent ? " --now" : "", action));
  const auto rows = connect(true)->converse(rollout::RowSurvey("reboot", {})).picture().rows;
  rollout::Order request{.id = format("f{}", ++orders_given_),
                         .boots = rollout::Boots(),
                         .action = action,
                         .now = urgent};
  for (const rollout::PostedRow& posted : rows) {
    if (posted.row.node == std::to_string(hardware_.number))
      (*request.boots)[posted.row.abilities->handle] = posted.row.abilities->boot;
  }
  post(request);
}

void Scene::pause_fleet(Millis length) {
  write("pause --all");
  post({.kind = rollout::OrderKind::pause, .length = length});
}

void Scene::resume_fleet() {
  write("resume --all");
  for (const HaltInfo& halt : fleet_->agent.list({}).halted)
    fleet_->agent.call(0, Resume{halt.name, halt.token});
  post({.kind = rollout::OrderKind::resume});
}

void Scene::ask(bool fleet, const Request& request) {
  write(format("{} {}", std::visit([](const auto& r) { return r.method; }, request),
               *lock_name(request)));
  agent_of(fleet).call(0, request);
}

void Scene::join(const std::string& group, std::int64_t slots) {
  config.groups.push_back({group, slots});
}

void Scene::during(const std::string& command, std::function<void()> deed) {
  deeds_[command] = std::move(deed);
}

}  // namespace nodelock::sim
