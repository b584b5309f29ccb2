// The service, and `--once`.
#include <filesystem>

#include "cli/reboot/commands/commands.h"
#include "cli/reboot/service/coordinator.h"
#include "cli/reboot/service/files.h"
#include "protocol/os/system.h"
#include "protocol/program/log.h"

namespace nodelock::reboot {
namespace {

/// A config file that has just changed may be only half written.
CommandLine once_config_stands_still(CommandLine line) {
  std::optional<WallTime> waited_for;
  for (std::error_code ignored; std::filesystem::is_regular_file(line.config_path, ignored);) {
    const WallTime written = facts_of(line.config_path).value_or(FileFacts{}).modified;
    const Micros age = wall_now() - written;
    const bool is_known =
        StateDir(line.settings.state_dir).last_good_config() == line.config_text + '\n';
    if (is_known || std::chrono::abs(age) >= time_to_stand_still ||
        std::exchange(waited_for, written) == written)
      break;
    poll_until({}, boot_now() + time_to_stand_still - std::max<Micros>(age, 0s));
    line = CommandLine(line.arguments);
  }
  return line;
}

}  // namespace

int coordinate(const CommandLine& given) {
  const CommandLine line = once_config_stands_still(given);
  const LogBacklog backlog;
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
