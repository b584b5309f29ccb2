#include "tests/scenarios/scene.h"

#include "cli/rollout/orders/notes.h"
#include "cli/rollout/report/progress.h"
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
    case Kind::extend_holds:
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
    if (plan.effect.kind == Kind::renew_locks) scene_.do_deed("the last renewal");
    if (plan.attempt() && plan.attempt()->is<reboot::Acting>()) scene_.do_deed("the last sync");
    return World::act(plan, stop);
  }

  void look(const reboot::Effect& effect, const reboot::State& state, reboot::Observations& seen,
            const reboot::Stop& stop) override {
    World::look(effect, state, seen, stop);
    if (effect.kind == Kind::ask_fleet && state.attempts.open &&
        state.attempts.open->is<reboot::Rebooting>())
      scene_.do_deed("the last answer");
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
  do_deed(effect.subject);
  if (!effect.node.empty())
    write(format("  {} hears of {}: {}", effect.subject, effect.node, effect.failure->text));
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
  hardware_.boot_kernel();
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

rollout::Picture Scene::picture() {
  return connect(true)->converse(rollout::RowSurvey("reboot", now().boot)).picture();
}

rollout::Orders Scene::fleet_orders() {
  return connect(true)->converse(rollout::OrderSurvey("reboot", now().boot)).orders();
}

rollout::Order Scene::order_by_name(rollout::Order order) {
  if (order.id.empty()) order.id = format("f{}-{}", hardware_.number, ++orders_given_);
  order.boots.emplace();
  for (const rollout::PostedRow& posted : picture().rows) {
    if (posted.row.node == std::to_string(hardware_.number))
      (*order.boots)[posted.row.abilities->handle] = posted.row.abilities->boot;
  }
  post(order);
  return order;
}

rollout::Order Scene::request_of_fleet(bool urgent, const std::string& action) {
  write(format("request --node{} {}", urgent ? " --now" : "", action));
  return order_by_name({.action = action, .now = urgent});
}

void Scene::maintenance(Millis length) {
  write("maintenance " + (length > 0ms ? format_duration(length) : "--end"));
  give({.kind = rollout::OrderKind::maintenance, .length = length});
}

void Scene::excuse(Millis length) {
  write("excuse");
  for (const rollout::PostedRow& posted : picture().rows) {
    if (posted.row.node == std::to_string(hardware_.number)) post(excuse_for(posted, length));
  }
}

void Scene::remove(const rollout::Order& order) {
  write("the store loses an order");
  fleet_->serve(0, removal_of(order), time());
}

void Scene::lose_state() {
  write("the state is lost");
  hardware_.state_text.clear();
}

void Scene::table() {
  const rollout::FleetTable table(picture(), fleet_orders(), {.all = true}, now().wall);
  write(format("status --all -> {}", table.code() ? exit_code(*table.code()) : 0));
  for (const rollout::TableLine& line : table.lines)
    write(format("  {} {}: {}", line.node(), name_of(line.state), line.detail));
}

void Scene::follow(const rollout::Order& request) {
  rollout::Progress progress(request, picture().rows, {});
  progress.update(fleet_orders(), picture(), now().wall, now().boot);
  const auto& ending = progress.ending();
  write("--wait -> " +
        (!ending ? "waits"
                 : format("{}: {}", ending->code ? exit_code(*ending->code) : 0, ending->text)));
}

void Scene::pause_fleet(Millis length) {
  write("pause --all");
  post({.kind = rollout::OrderKind::pause, .length = length});
}

void Scene::resume_fleet() {
  write("resume --all");
  for (const HaltInfo& halt : fleet_->agent.list({}).halted)
    fleet_->agent.call(0, Resume{halt.name, halt.token});
  order_by_name({.kind = rollout::OrderKind::resume});
}

void Scene::ask(bool fleet, const Request& request) {
  write(format("{} {}", std::visit([](const auto& r) { return r.method; }, request),
               *lock_name(request)));
  agent_of(fleet).call(0, request);
}

void Scene::force(bool fleet, const std::string& lock) {
  ask(fleet, Release{.name = lock,
                     .which = {.token = agent_of(fleet).lock(lock).holds.begin()->token},
                     .force = true});
}

void Scene::join(const std::string& group, std::int64_t slots) {
  config.groups.push_back({group, slots});
}

void Scene::do_deed(const std::string& moment) {
  if (auto deed = deeds_.extract(moment)) deed.mapped()();
}

void Scene::during(const std::string& command, std::function<void()> deed) {
  deeds_[command] = std::move(deed);
}

}  // namespace nodelock::sim
