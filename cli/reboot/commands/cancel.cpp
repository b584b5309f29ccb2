// `cancel`.
#include "cli/reboot/commands/commands.h"
#include "cli/reboot/commands/order_report.h"
#include "cli/reboot/commands/orders.h"

namespace nodelock::reboot {

int order_cancel(const CommandLine& line) {
  warn_of_bad_config(line);
  Machine machine(line);
  const StateDir& folder = machine.folder();
  OrderReport report;
  Fd lock = folder.lock_for_order();
  if (folder.remove(StateDir::request_file)) {
    report.record_change("the request is cancelled");
  } else {
    report.sentences.emplace_back("there was no request");
  }
  const bool is_late = command_has_been_run(machine);
  lock.reset();
  report.details.set("too_late", is_late);
  if (is_late) {
    const std::string owner = folder.state().attempt.value_or(Attempt{}).owner;
    folder.save(StateDir::cancel_file, machine.order_stamp());
    close_attempt_without_reboot(machine, owner, report);
  }

  Observations seen;
  if (machine.config().ever_good())
    machine.look({Action::Kind::ask_sentinel}, {}, seen, [] { return false; });
  const bool still_needed = seen.answers.sentinel && seen.answers.sentinel->needed;
  report.details.set("needed", still_needed);
  if (still_needed) {
    report.sentences.emplace_back(
        "the sentinel still asks for a reboot; to hold that off, run 'nodelock-reboot pause "
        "DURATION'");
  }
  return report.print(line);
}

}  // namespace nodelock::reboot
