#include "cli/reboot/commands/orders.h"

#include "cli/reboot/commands/order_report.h"
#include "cli/reboot/service/coordinator.h"
#include "cli/reboot/service/forecast.h"
#include "protocol/base/text.h"
#include "protocol/os/system.h"
#include "protocol/program/log.h"

namespace nodelock::reboot {

void warn_of_bad_config(const CommandLine& line) {
  if (line.config_fault.empty()) return;
  log(Priority::warning,
      format("warning: {}; the order goes to {}", line.config_fault, line.settings.state_dir));
}

bool awaits_reboot(const StateDir& folder) {
  try {
    const auto attempt = folder.state().attempt;
    return attempt && attempt->step == Step::rebooting && attempt->at.same_boot(stamp_now());
  } catch (const Failure& damaged) {
    log(Priority::warning, damaged.what());
    return false;
  }
}

void close_attempt_without_reboot(Machine& machine, const std::string& owner, OrderReport& report) {
  const auto foreseen = Forecast(machine, false).plan.memory.state.attempt;
  if (foreseen && foreseen->owner == owner && foreseen->step == Step::rebooting) {
    report.sentences.push_back(
        format("{}; if no reboot comes, abort.d runs once the hold has ended", too_late));
    return;
  }
  const auto is_open = [&](const State& state) {
    return state.attempt && state.attempt->owner == owner;
  };
  State state = machine.folder().state();
  while (is_open(state) && has_coordinator(state) && !state.attempt->repairs) {
    if (!machine.runner().sleep(boot_now() + 50ms,
                                [&] { return machine.runner().terminating(); })) {
      throw Failure(Code::busy, "the order stands, and the coordinator is still carrying it out");
    }
    state = machine.folder().state();
  }
  if (is_open(state) && !has_coordinator(state)) {
    state = Coordinator(machine, false).make_pass({.may_begin = false}).memory.state;
  }
  if (is_open(state)) {
    const Verdict why = state.attempt->repairs ? state.attempt->repairs->why
                                               : failed(Cause::config, machine.config().fault());
    throw Failure(why.code.value_or(Code::failed), format("the attempt stays open: {}", why.text));
  }
  report.record_change("no reboot came, so abort.d has run and the attempt is closed");
}

}  // namespace nodelock::reboot
