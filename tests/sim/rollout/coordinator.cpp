#include "tests/sim/rollout/coordinator.h"

#include "cli/rollout/notes.h"
#include "tests/sim/reboot/host.h"

namespace nodelock::sim {
namespace {

using Kind = reboot::Action::Kind;
using reboot::Completion;
using reboot::LockName;

std::optional<Error> error_if_any(const Result& result) {
  return error_in(result) != nullptr ? std::optional(*error_in(result)) : std::nullopt;
}

}  // namespace

SimulatedCoordinator::Process::Process(SimulatedCoordinator& owner)
    : reporter(owner.identity_, "part", owner.stage_.dice().engine()),
      line(owner.stage_, owner.actor_, owner.node_) {}

void SimulatedCoordinator::live() {
  for (;;) {
    try {
      Process process(*this);
      serve(process);
    } catch (const Crash&) {
      stage_.record(server_.loses_power ? "power cut"
                    : goes_down_at_     ? "shutdown"
                                        : "crash",
                    server_.name);
    }
    server_.crashes = false;
    goes_down_at_ || server_.loses_power ? boot() : actor_.sleep(stage_.dice().between(1s, 20s));
  }
}

void SimulatedCoordinator::serve(Process& process) {
  using News = rollout::Reporter::News;
  process_ = &process;
  reboot::Driver driver(*this, parse_state(state_text_));
  for (News news = News::a_request;;) {
    const reboot::Plan last = driver.make_pass(news == News::a_request ? reboot::Trigger::order
                                                                       : reboot::Trigger::period);
    stage_.record("pass", format("{}: {}", server_.name, last.verdict->text));
    pass_time(last.look_again - now().boot,
              [&] { return (news = process.reporter.take_news()) != News::none; });
  }
}

/// A reboot may take longer than a node takes to fall silent. A victim may stay away for long.
void SimulatedCoordinator::boot() {
  stage_.power_off(node_);
  server_.off_since = stage_.now();
  const bool stays_away = server_.is_victim && stage_.mishap(2);
  actor_.sleep(stays_away ? stage_.dice().between(5min, 40min)
                          : stage_.dice().between(10s, stage_.mishap(3) ? 4min : 40s));
  ++boots_;
  booted_at_ = stage_.now();
  goes_down_at_.reset();
  server_.loses_power = false;
  stage_.power_on(node_);
  promises_.booted(server_);
  actor_.sleep(1s);
}

reboot::Stamp SimulatedCoordinator::now() {
  return {stage_.wall(), BootTime{stage_.now() - booted_at_}, std::to_string(boots_)};
}

/// Does what the runner does whenever it wakes.
void SimulatedCoordinator::keep_up() {
  if (server_.crashes || server_.loses_power ||
      goes_down_at_.value_or(Micros::max()) <= stage_.now())
    throw Crash{};
  local_.advance(stage_.now());
  if (process_->own_token) local_.call(0, Renew{"reboot", {.token = process_->own_token}});
  for (Kept& kept : process_->slots) kept.line.step(kept.renewal, now().boot);
  process_->line.step(process_->reporter, now().boot);
  identity_ = process_->reporter.identity();
}

bool SimulatedCoordinator::pass_time(Micros span, const reboot::Stop& stop) {
  for (const BootTime until = now().boot + span;;) {
    keep_up();
    if (stop()) return false;
    if (now().boot >= until) return true;
    BootTime wake = std::min({until, now().boot + 10s, process_->reporter.wake_at()});
    for (const Kept& kept : process_->slots) wake = std::min(wake, kept.renewal.wake_at());
    actor_.doze(booted_at_ + wake.time_since_epoch());
  }
}

const reboot::Settings& SimulatedCoordinator::observe(reboot::Observations& seen) {
  if (std::exchange(decided_at_, stage_.now()) != stage_.now()) decisions_in_a_row_ = 0;
  if (++decisions_in_a_row_ > 1000) throw Violation(format("{} spins", server_.name));
  seen.sentinel_file = {.needed = server_.sentinel_since.has_value()};
  seen.fleet = process_->reporter.orders();
  seen.identity = identity_;
  seen.actions = {"restart"};
  seen.random = stage_.dice().engine();
  seen.lost_hold.clear();
  for (const Kept& kept : process_->slots) seen.lost_hold += kept.renewal.why_unsafe(now().boot);
  return server_.settings;
}

std::string SimulatedCoordinator::store(const reboot::State& state) {
  state_text_ = text_of(state);
  if (parse_state(state_text_) != state)
    throw Violation("the state does not come back from its stored text");
  if (server_.is_victim && stage_.mishap(60)) throw Crash{};
  return "";
}

Result SimulatedCoordinator::call(const LockName& lock, const Request& request) {
  local_.advance(stage_.now());
  return lock.fleet ? new_line().call(request) : local_.call(0, request);
}

void SimulatedCoordinator::look(const reboot::Action& action, const reboot::State&,
                                reboot::Observations& seen, const reboot::Stop&) {
  keep_up();
  if (action.kind == Kind::ask_blockers) {
    seen.answers.blockers.emplace();
  } else if (action.kind == Kind::look_at_locks) {
    auto& views = seen.answers.locks.emplace();
    for (const LockName& lock : action.locks) {
      const Result status = call(lock, Status{lock.name});
      views[lock].error = error_if_any(status);
      if (!views[lock].error) views[lock].status = std::get<LockStatus>(status);
    }
  } else if (action.kind == Kind::ask_fleet) {
    const auto survey = new_line().converse(rollout::OrderSurvey("reboot", now().boot));
    process_->reporter.learn(survey.orders());
    seen.answers.fleet = std::make_shared<rollout::FleetOrders>(survey.orders());
  } else if (action.kind == Kind::ask_rows) {
    auto& rows = process_->rows;
    if (!rows || rows->error || now().boot - rows->asked_at >= action.span)
      rows = std::make_shared<rollout::Picture>(
          new_line().converse(rollout::RowSurvey("reboot", now().boot)).picture());
    seen.answers.rows = rows;
  } else {
    seen.hooks[action.stage].paths = {format("/hooks/{}.d/hook", name_of(action.stage))};
  }
}

Completion SimulatedCoordinator::act(const reboot::Plan& plan, const reboot::Stop& stop) {
  const reboot::Action& action = plan.action;
  rollout::Reporter& reporter = process_->reporter;
  if (action.kind != Kind::reboot) reporter.report(plan.report, plan.memory.state.history);
  identity_ = reporter.identity();
  Completion done;
  switch (action.kind) {
    case Kind::take_lock:
      return take(plan, stop);
    case Kind::renew_locks:
      return renew_all(action.span);
    case Kind::release_lock:
      return release(plan);
    case Kind::extend_slots:
      for (const LockName& lock : action.locks) {
        const auto error = error_if_any(
            call(lock, Renew{lock.name, {.owner = plan.memory.state.attempt->owner}, action.span}));
        if (error && error->code != Code::not_held) return {.error = error};
      }
      return done;
    case Kind::resume_lock:
      if (const auto halt = local_.lock("reboot").halt)
        local_.call(0, Resume{"reboot", halt->token});
      return done;
    case Kind::ask_to_look:
      return {.error = error_if_any(new_line().call(note_of(action.looks.front())))};
    case Kind::post_row: {
      reporter.hurry();
      const Micros give_up = stage_.now() + agent_timeout;
      pass_time(1h, [&] {
        return reporter.has_posted_row() || (reporter.trouble() && stage_.now() >= give_up) ||
               stop();
      });
      return reporter.has_posted_row() ? done
                                       : failure("the row was not posted", Code::unavailable);
    }
    case Kind::sleep:
      if (action.span > 0ms) pass_time(action.span, stop);
      return done;
    case Kind::end_pass:
      break;
    default:
      done = run(action, stop);
      if (action.kind != Kind::reboot && action.kind != Kind::run_action) return done;
  }
  process_->slots.clear();
  process_->own_token.reset();
  return done;
}

Completion SimulatedCoordinator::take(const reboot::Plan& plan, const reboot::Stop& stop) {
  const LockName& lock = plan.action.locks.front();
  Acquire request = request_of(server_.settings, plan.action, *plan.memory.state.attempt);
  const BootTime sent = now().boot;
  if (!lock.fleet) request.wait = 0ms;
  const Result answer = !lock.fleet ? call(lock, request) : new_line().call(request, [&] {
    keep_up();
    return stop();
  });
  if (const auto error = error_if_any(answer)) return {.error = error};
  if (!lock.fleet) {
    process_->own_token = std::get<HoldInfo>(answer).token;
    return {.holds = {std::get<HoldInfo>(answer)}};
  }

  // A grant may have come at any time during a wait, so the real client renews it then.
  const bool has_waited = now().boot - sent > roll_out_ttl / 10;
  const BootTime known = has_waited ? now().boot : sent;
  const Result hold =
      has_waited ? call(lock, Renew{lock.name, {.token = std::get<HoldInfo>(answer).token}})
                 : answer;
  if (const auto error = error_if_any(hold)) return {.error = error};
  process_->slots.remove_if(
      [&](const Kept& kept) { return kept.renewal.hold().name == lock.name; });
  process_->slots.emplace_back(*this, std::get<HoldInfo>(hold), known);
  return {.holds = {std::get<HoldInfo>(hold)}};
}

Completion SimulatedCoordinator::renew_all(Millis ttl) {
  Completion done;
  for (const Kept& kept : process_->slots) {
    const HoldInfo& hold = kept.renewal.hold();
    const Result answer = call({true}, Renew{hold.name, {.token = hold.token}, ttl});
    if (const auto error = error_if_any(answer)) return {.error = error};
    done.holds.push_back(std::get<HoldInfo>(answer));
  }
  return done;
}

Completion SimulatedCoordinator::release(const reboot::Plan& plan) {
  const LockName& lock = plan.action.locks.front();
  process_->slots.remove_if(
      [&](const Kept& kept) { return kept.renewal.hold().name == lock.name; });
  if (!lock.fleet) process_->own_token.reset();
  Result answer = call(lock, Status{lock.name, {.owner = plan.memory.state.attempt->owner}});
  if (const auto* status = std::get_if<LockStatus>(&answer))
    answer =
        call(lock, Release{.name = lock.name, .which = {.token = status->holds.front().token}});
  const auto error = error_if_any(answer);
  return {.error = error && error->code != Code::not_held ? error : std::nullopt};
}

Completion SimulatedCoordinator::run(const reboot::Action& action, const reboot::Stop& stop) {
  Dice& dice = stage_.dice();
  if (action.kind == Kind::check_health) {
    pass_time(dice.between(1ms, 1s), [] { return false; });
    return server_.is_unhealthy ? failure("exited with 1") : Completion{};
  }
  if (action.kind == Kind::reboot) {
    if (stop()) return {.postponed = true};
    promises_.work_begins(server_, false);
    goes_down_at_ = stage_.now() + dice.between(1ms, 5s);
    return {};
  }

  const bool is_action = action.kind == Kind::run_action;
  if (is_action) promises_.work_begins(server_, true);
  if (!is_action && action.stage == reboot::Stage::pre_reboot) promises_.drain_begins(server_);
  if (!is_action && action.stage == reboot::Stage::healthy)
    promises_.back_in_service(server_, true);
  const bool is_slow =
      action.stage == reboot::Stage::pre_reboot || action.stage == reboot::Stage::post_reboot;
  if (!pass_time(dice.between(1ms, is_slow ? 40s : 3s), stop)) return failure("was stopped");
  if (is_action && server_.action_fails) return failure("exited with 1");
  if (!is_action && action.stage == reboot::Stage::abort) promises_.back_in_service(server_, false);
  return {};
}

}  // namespace nodelock::sim
