#include "cli/reboot/commands/orders.h"

#include "cli/reboot/commands/order_report.h"
#include "cli/reboot/service/coordinator.h"
#include "cli/reboot/service/linux_machine.h"
#include "cli/rollout/board/board.h"
#include "protocol/base/text.h"
#include "protocol/os/system.h"
#include "protocol/program/log.h"

namespace nodelock::reboot {

void warn_of_bad_config(const CommandLine& line) {
  if (line.config_fault.empty()) return;
  log(Priority::warning,
      format("warning: {}; the order goes to {}", line.config_fault, line.settings.state_dir));
}

std::string present_user() {
  const std::string user = rollout::present_author().user;
  return format("{}{}uid {}", user, user.empty() ? "" : ", ", geteuid());
}

void log_order(const StateDir& folder, const Fd&, const char* verb, const std::string& detail) {
  try {
    folder.add_to_log({wall_now(), verb, "this node", detail, present_user()});
  } catch (const Failure& failure) {
    log(Priority::warning,
        format("warning: the order is given, but it is missing from the history: {}",
               failure.what()));
  }
}

std::optional<std::string> running_action(const StateDir& folder) {
  const auto attempt = folder.state_if_readable().attempt;
  if (!attempt || attempt->step != Step::acting) return std::nullopt;
  return format("the action {} has already begun, and this does not stop it", attempt->action);
}

bool command_has_been_run(LinuxMachine& machine) {
  const StateDir& folder = machine.folder();
  return awaits_reboot(folder.state_if_readable(), folder.command_run_for(), machine.now());
}

void close_attempt_without_reboot(LinuxMachine& machine, const std::string& owner,
                                  OrderReport& report) {
  const auto foreseen = machine.forecast().plan.memory.state.attempt;
  if (foreseen && foreseen->owner == owner && foreseen->step == Step::rebooting) {
    report.sentences.push_back(
        format("{}; if no reboot comes, abort.d runs once the hold has ended", too_late));
    return;
  }
  const auto is_open = [&](const State& state) {
    return state.attempt && state.attempt->owner == owner;
  };
  State state = machine.folder().state();
  while (is_open(state) && coordinator_of(state) != Running::none && !state.attempt->repairs) {
    if (!machine.runner().sleep(boot_now() + 50ms,
                                [&] { return machine.runner().terminating(); })) {
      throw Failure(Code::busy, "the order stands, and the coordinator is still carrying it out");
    }
    state = machine.folder().state();
  }
  if (is_open(state) && coordinator_of(state) == Running::none) {
    state = Coordinator(machine, false).make_pass(Trigger::closing).memory.state;
  }
  if (is_open(state)) {
    const Verdict why = state.attempt->repairs ? state.attempt->repairs->why
                                               : failed(Cause::config, machine.config().fault());
    throw Failure(why.code.value_or(Code::failed), format("the attempt stays open: {}", why.text));
  }
  report.record_change("no reboot came, so abort.d has run and the attempt is closed");
}

}  // namespace nodelock::reboot
