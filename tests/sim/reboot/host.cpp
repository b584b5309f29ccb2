#include "tests/sim/reboot/host.h"

#include "cli/reboot/planner/state_fields.h"
#include "protocol/base/json_fields.h"
#include "protocol/base/text.h"
#include "protocol/client/core/talker.h"

namespace nodelock::sim {
namespace {

using reboot::Action;
using reboot::Completion;
using reboot::LockName;

std::optional<Error> error_of(const Result& result) {
  const Error* error = error_in(result);
  return error != nullptr ? std::optional(*error) : std::nullopt;
}

}  // namespace

reboot::State parse_state(const std::string& text) {
  return text.empty() ? reboot::State{} : parse_stored<reboot::State>(text, reboot::state_format);
}

std::string text_of(const reboot::State& state) { return stored_text(state, reboot::state_format); }

reboot::Stamp Host::now() {
  constexpr WallTime start{500'000h};
  return {start + time() + machine_.wall_offset, BootTime{time() - machine_.booted_at},
          std::to_string(machine_.boots), machine_.soft_reboots};
}

const reboot::Settings& Host::observe(reboot::Observations& seen) {
  seen.config_fault = machine_.config_bad ? "the config file is bad" : "";
  seen.orders = machine_.orders;
  seen.command_run_for = machine_.command_run_for;
  seen.lost_hold = kept_.empty() ? "" : lost_;
  seen.fleet = machine_.faults.cut_off ? nullptr : fleet_orders();
  seen.jitter_share = static_cast<double>(machine_.number) / 8;
  seen.random =
      std::hash<std::string>{}(format("{} {} {}", machine_.number, time().count(), ++draws_));
  return settings();
}

std::shared_ptr<const rollout::FleetOrders> Host::fleet_orders() {
  rollout::FleetOrders orders{.asked_at = now().boot};
  if (machine_.faults.cut_off) {
    orders.error = Error{.code = Code::unavailable, .message = "no answer"};
  } else {
    if (time() < fleet_.paused_until) orders.pauses = {{.id = "pause"}};
    if (fleet_.resumed_at) orders.resumes = {{.age = to_millis(time() - *fleet_.resumed_at)}};
  }
  return std::make_shared<rollout::FleetOrders>(orders);
}

bool Host::reaches(const LockName& lock) const {
  return !(lock.fleet ? machine_.faults.cut_off : machine_.faults.agent_down);
}

Result Host::call(const LockName& lock, const Request& request) {
  if (!reaches(lock)) return Error{.code = Code::unavailable, .message = "no answer"};
  return agent_of(lock).call(machine_.number, request);
}

reboot::LockView Host::view_of(const LockName& lock) {
  const Result status = call(lock, Status{lock.name});
  reboot::LockView view{error_of(status)};
  if (!view.error) view.status = std::get<LockStatus>(status);
  if (!view.is_known()) return view;
  const Result terms = call(lock, dry_run_of(settings(), lock));
  view.refusal = error_of(terms);
  if (!view.refusal) view.max_hold = std::get<HoldInfo>(terms).max_hold;
  return view;
}

void Host::look(const Action& action, const reboot::State&, reboot::Observations& seen,
                const reboot::Stop&) {
  using enum Action::Kind;
  const Faults& faults = machine_.faults;
  if (action.kind == ask_sentinel) {
    seen.answers.sentinel = {.needed = machine_.sentinel && !faults.sentinel_fails,
                             .failure = faults.sentinel_fails ? "exited with 2" : ""};
  } else if (action.kind == ask_blockers) {
    seen.answers.blockers = {faults.blocked || faults.inhibited ? "it objects" : "", "",
                             faults.inhibited};
  } else if (action.kind == look_at_locks) {
    auto& views = seen.answers.locks.emplace();
    for (const LockName& lock : action.locks) views[lock] = view_of(lock);
  } else if (action.kind == ask_fleet) {
    seen.answers.fleet = fleet_orders();
  } else if (action.kind == ask_rows) {
    // The locks alone keep the limit here. The simulation of the whole roll-out has the rows.
    seen.answers.rows =
        std::make_shared<rollout::Picture>(rollout::Picture{fleet_orders()->error, now().boot});
  } else if (action.stage == reboot::Stage::pre_reboot && faults.hooks_unreadable) {
    seen.hooks[action.stage] = {.failure = "the folder is a link to nothing"};
  } else {
    auto& paths = seen.hooks[action.stage].paths;
    for (std::size_t i = 0; i < hooks_in_a_folder; ++i)
      paths.push_back(format("{}/{}", name_of(action.stage), i));
  }
}

Completion Host::act(const reboot::Plan& plan, const reboot::Stop& stop) {
  using enum Action::Kind;
  const Action& action = plan.action;
  Completion done;
  switch (action.kind) {
    case take_lock:
      return take(plan, stop);
    case release_lock:
      return release(plan);
    case renew_locks:
      for (auto& [lock, kept] : kept_) {
        const Result result = call(lock, Renew{lock.name, {.token = kept.token}, action.span});
        if (error_of(result)) return {.error = error_of(result)};
        done.holds.push_back(std::get<HoldInfo>(result));
        if (done.holds.back().ttl < action.span) kept.ttl = action.span;
      }
      return done;
    case resume_lock:
      if (const auto halt = machine_.agent.lock(settings().lock).halt)
        done.error = error_of(call({}, Resume{settings().lock, halt->token}));
      return done;
    case remove_spent_orders:
      if (machine_.faults.disk_full) return failure("the disk fails", Code::storage);
      if (auto& request = machine_.orders.request;
          request && request->at == plan.memory.state.answered_request)
        request.reset();
      if (auto& pause = machine_.orders.pause; pause && is_spent(*pause, now())) pause.reset();
      return done;
    case post_row:
      return {.error = fleet_orders()->error};
    case sleep:
      if (action.span > 0ms) pass_time(action.span, stop);
      return done;
    case end_pass:
      kept_.clear();
      return done;
    default:
      return run(plan, stop);
  }
}

Completion Host::take(const reboot::Plan& plan, const reboot::Stop& stop) {
  const LockName& lock = plan.action.locks.front();
  if (!reaches(lock)) return failure("no answer", Code::unavailable);
  LockAgent& agent = agent_of(lock);
  const core::Ticket ticket = agent.submit(
      machine_.number, request_of(settings(), plan.action, *plan.memory.state.attempt));
  waiting_ = {lock, ticket};
  std::optional<Result> answer = agent.take_answer(ticket);
  if (!answer) {
    pass_time(plan.action.span + 1ms,
              [&] { return stop() || !reaches(lock) || (answer = agent.take_answer(ticket)); });
  }
  waiting_.reset();
  if (!answer) {
    agent.withdraw(ticket, lock.name);
    return failure("no answer", Code::unavailable);
  }
  if (error_of(*answer)) return {.error = error_of(*answer)};

  const auto& hold = std::get<HoldInfo>(*answer);
  if (kept_.empty()) lost_.clear();
  kept_[lock] = {hold.token, time() + std::min(hold.ttl / 5, hold.remaining / 2)};
  return {.holds = {hold}};
}

Completion Host::release(const reboot::Plan& plan) {
  const Action& action = plan.action;
  const LockName& lock = action.locks.front();
  kept_.erase(lock);
  const auto error =
      error_of(call(lock, Release{.name = lock.name,
                                  .which = {.owner = plan.memory.state.attempt->owner},
                                  .after = action.span}));
  return {.error = error && error->code != Code::not_held ? error : std::nullopt};
}

void Host::renew() {
  for (auto& [lock, kept] : kept_) {
    const core::Hold* hold = agent_of(lock).lock(lock.name).holds.find(kept.token);
    if (hold == nullptr || hold->ending) lost_ = lock.name + " is gone";
    if (hold == nullptr || time() < kept.renew_at) continue;
    const Millis ttl = hold->terms.ttl;
    if (!error_of(call(lock, Renew{lock.name, {.token = kept.token}, kept.ttl})))
      kept.renew_at = time() + ttl / 5;
  }
  if (machine_.job_until > time()) machine_.agent.call(0, Renew{"reboot", {.owner = "job"}});
}

void Host::disconnect() {
  if (waiting_) agent_of(waiting_->first).withdraw(waiting_->second, waiting_->first.name);
  waiting_.reset();
  kept_.clear();
}

}  // namespace nodelock::sim
