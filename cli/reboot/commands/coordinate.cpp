// The service, and `--once`.
#include "cli/reboot/commands/commands.h"
#include "cli/reboot/service/coordinator.h"

namespace nodelock::reboot {

int coordinate(const CommandLine& line) {
  LinuxMachine machine(line);
  // With no good settings at all, it is worth staying only for an attempt that has to be finished.
  if (!machine.config().ever_good() && !machine.folder().state().attempts.open)
    line.require_good_config();
  Coordinator coordinator(machine, !line.once);
  if (line.once) return exit_code_of(*coordinator.make_pass(Trigger::once).verdict);
  coordinator.serve();
  return 0;
}

}  // namespace nodelock::reboot
