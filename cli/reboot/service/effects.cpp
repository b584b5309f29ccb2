// What the machine does when the planner says so.
#include "cli/reboot/planner/own_orders.h"
#include "cli/reboot/service/linux_machine.h"
#include "cli/reboot/service/systemd.h"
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

Completion LinuxMachine::run(const Plan& plan, const Stop& stop) {
  using Kind = Effect::Kind;
  const Effect& effect = plan.effect;
  export_variables(plan.memory.state);
  if (effect.kind == Kind::check_health && effect.subject.empty())
    return check_services(plan.attempt()->services);
  if (effect.kind == Kind::check_health)
    return completion_of(runner_.shell(effect.subject, settings().command_timeout, stop));
  if (effect.kind == Kind::run_action) log(Priority::info, format("running: {}", effect.subject));
  if (effect.kind != Kind::remove_spent_orders) return run_hook(effect, stop);
  try {
    const Fd lock = folder_.lock_for_order();
    for (const Order& order : spent_orders(plan.memory.state, folder_.orders(), now()))
      folder_.remove(order);
    return {};
  } catch (const Failure& failure) {
    return {.error = failure.error()};
  }
}

Completion LinuxMachine::run_hook(const Effect& effect, const Stop& stop) {
  auto& variables = runner_.variables;
  variables["NODELOCK_REBOOT_STAGE"] =
      effect.kind == Effect::Kind::run_action ? "action" : name_of(effect.stage);
  if (const auto& failure = effect.failure) {
    variables["NODELOCK_REBOOT_FAILURE"] = printable(failure->text);
    variables["NODELOCK_REBOOT_CAUSE"] = failure->cause ? name_of(*failure->cause) : "";
  }
  if (!effect.node.empty()) variables["NODELOCK_REBOOT_NODE"] = printable(effect.node);
  const Fd lock = folder_.lock_for_hook().value_or(Fd());
  const Exit exit = runner_.run_hook(effect.subject, settings().hook_timeout, stop, lock);
  // The pass ends with one failure, but these hooks run because of another.
  if (!exit.good() && effect.failure) {
    log(Priority::warning, format("the hook {} {}; it was run because {}", effect.subject,
                                  exit.text, effect.failure->text));
  }
  return completion_of(exit);
}

/// An order is given under the same lock. So either `stop` sees the order, or the order sees that
/// the command has been run.
Completion LinuxMachine::reboot(const Plan& plan, const Stop& stop,
                                const std::function<void()>& begins) {
  const std::string& command = plan.effect.subject;
  export_variables(plan.memory.state);
  Fd lock;
  try {
    lock = folder_.keep_orders_out();
    if (!lock || stop()) return {.postponed = true};
    folder_.mark_command_run(plan.attempt()->at);
  } catch (const Failure& failure) {
    return {.error = failure.error()};
  }

  begins();
  // A soft reboot keeps the kernel, and an older systemd lets nobody tell it from no reboot.
  if (!soft_reboots_ || !plan.attempt()->for_kernel.empty())
    runner_.variables["SYSTEMCTL_SKIP_AUTO_SOFT_REBOOT"] = "1";
  const Exit exit = runner_.shell_for_good(command, settings().hook_timeout, [&] {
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
