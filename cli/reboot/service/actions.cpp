// What the machine does when the planner says so.
#include "cli/reboot/service/machine.h"
#include "protocol/base/text.h"
#include "protocol/os/system.h"
#include "protocol/program/log.h"

namespace nodelock::reboot {
namespace {

Completion completion_of(const Exit& exit) {
  if (exit.good()) return {};
  return {.error = Error{.code = Code::failed, .message = exit.text}, .output = exit.output};
}

}  // namespace

Completion Machine::act(const Plan& plan, const Stop& stop) {
  export_variables(plan.memory.state);
  if (plan.action.kind != Action::Kind::reboot) fleet_.report(plan);
  try {
    return perform(plan, stop);
  } catch (const Failure& failure) {
    return {.error = failure.error()};
  }
}

Completion Machine::perform(const Plan& plan, const Stop& stop) {
  using Kind = Action::Kind;
  const Action& action = plan.action;
  const auto& attempt = plan.memory.state.attempt;
  switch (action.kind) {
    case Kind::take_lock: {
      const auto hold = locks_.take(action, *attempt, runner_.interruption(stop));
      if (!hold) return {.error = Error{.code = Code::busy, .message = "the wait was broken off"}};
      log(Priority::info,
          format("holding {} with token {}: {}", hold->name, hold->token, attempt->reason));
      return {.holds = {*hold}};
    }
    case Kind::renew_locks:
      return {.holds = locks_.renew_all(action.span)};
    case Kind::release_lock:
      return {.had_expired = locks_.release(action, *attempt)};
    case Kind::extend_slots:
      locks_.extend(action, *attempt);
      return {};
    case Kind::post_row:
      return await_posts([&] { return reporter().has_posted_row(); }, stop);
    case Kind::ask_to_look:
      return {.error = fleet_.ask_to_look(action.looks)};
    case Kind::run_action: {
      log(Priority::info, format("running: {}", action.subject));
      Completion completion = run_hook(action, stop);
      locks_.stop_renewing();
      return completion;
    }
    case Kind::resume_lock:
      return {.error = locks_.client(false).resume(action.locks.front().name).error};
    case Kind::run_hook:
      return run_hook(action, stop);
    case Kind::check_health:
      return completion_of(runner_.shell(action.subject, settings().command_timeout, stop));
    case Kind::reboot:
      return run_reboot_command(plan, stop);
    case Kind::remove_spent_orders:
      remove_spent_orders(plan.memory.state);
      return {};
    case Kind::sleep:
      runner_.sleep(boot_now() + action.span, action.span > 0ms ? stop : [] { return false; });
      return {};
    default:
      locks_.stop_renewing();
      logged_skips_.clear();
      if (plan.memory.pass.is_service() && !runner_.terminating()) return {};
      return await_posts([&] { return reporter().has_posted_all(); }, [] { return false; });
  }
}

/// It gives up only on a failure, so a node that is far from the store takes the time that it
/// needs.
Completion Machine::await_posts(const std::function<bool()>& have_arrived, const Stop& stop) {
  reporter().hurry();
  const BootTime give_up = boot_now() + settings().agent_timeout;
  runner_.sleep(BootTime::max(), [&] {
    return have_arrived() || (reporter().trouble() && boot_now() >= give_up) || stop();
  });
  if (have_arrived()) return {};
  return {.error =
              reporter().trouble().value_or(Error{Code::unavailable, "the wait was broken off"})};
}

Completion Machine::run_hook(const Action& action, const Stop& stop) {
  auto& variables = runner_.variables;
  variables["NODELOCK_REBOOT_STAGE"] =
      action.kind == Action::Kind::run_action ? "action" : name_of(action.stage);
  if (const auto& failure = action.failure) {
    variables["NODELOCK_REBOOT_FAILURE"] = printable(failure->text);
    variables["NODELOCK_REBOOT_CAUSE"] = failure->cause ? name_of(*failure->cause) : "";
  }
  const Fd lock = folder_.lock_for_hook().value_or(Fd());
  const Exit exit = runner_.run_hook(action.subject, settings().hook_timeout, stop, lock);
  // The pass ends with one failure, but these hooks run because of another.
  if (!exit.good() && action.failure) {
    log(Priority::warning, format("the hook {} {}; it was run because {}", action.subject,
                                  exit.text, action.failure->text));
  }
  return completion_of(exit);
}

void Machine::remove_spent_orders(const State& state) {
  const Fd lock = folder_.lock_for_order();
  const Orders orders = folder_.orders();
  if (orders.request && orders.request->at == state.answered_request)
    folder_.remove(StateDir::request_file);
  if (orders.action && finished_request(state, orders.action->id) != nullptr)
    folder_.remove(StateDir::action_file);
  if (orders.pause && is_spent(*orders.pause, now())) folder_.remove(StateDir::pause_file);
}

/// An order is given under the same lock. So either `stop` sees the order, or the order sees that
/// the command has been run.
Completion Machine::run_reboot_command(const Plan& plan, const Stop& stop) {
  const std::string& command = plan.action.subject;
  Fd lock = folder_.keep_orders_out();
  if (!lock || stop()) return {.postponed = true};
  folder_.mark_command_run(plan.memory.state.attempt->at);

  locks_.stop_renewing();
  // Where a soft reboot could not be told from no reboot, `systemctl reboot` must not make one.
  if (!soft_reboots_) runner_.variables["SYSTEMCTL_SKIP_AUTO_SOFT_REBOOT"] = "1";
  const Exit exit = runner_.shell_for_good(command, settings().command_timeout, [&] {
    lock.reset();
    log(Priority::info, format("running: {}", command));
  });
  Completion completion = completion_of(exit);
  completion.never_ran = exit.code == 126 || exit.code == 127;
  // The shell may die of the signal itself, or report that its child did.
  const int signal = exit.signal.value_or(exit.code.value_or(0) - 128);
  completion.ended_by_shutdown = signal == SIGTERM || signal == SIGHUP || signal == SIGKILL;
  return completion;
}

}  // namespace nodelock::reboot
