// nodelock-reboot
#include <algorithm>
#include <map>

#include "cli/common/output.h"
#include "cli/common/signals.h"
#include "cli/reboot/commands/commands.h"
#include "protocol/os/system.h"
#include "protocol/program/log.h"
#include "protocol/program/options.h"

namespace nodelock::reboot {
namespace {

int dispatch(const CommandLine& line) {
  const bool of_fleet = line.scope.is_given();
  const std::map<std::string, Command*> commands{
      {"", line.dry_run ? show_status : coordinate},
      {"status", of_fleet ? show_fleet_status : show_status},
      {"check", of_fleet ? check_fleet : check_node},
      {"metrics", of_fleet ? show_fleet_metrics : show_metrics},
      {"request", order_request},
      {"cancel", order_cancel},
      {"wait", wait_for_nodes},
      {"pause", order_pause},
      {"unpause", order_unpause},
      {"resume", order_resume},
      {"history", show_history},
      {"window", show_window},
      {"maintenance", order_maintenance},
      {"excuse", excuse_node},
      {"forget", forget_node}};
  // `status` and `check` list this among their findings, and the coordinator fails for it.
  if (!line.fleet_fault.empty() && !line.command.empty() && !is_among(line.command, "status check"))
    log(Priority::warning, "warning: " + line.fleet_fault);
  if (commands.contains(line.command)) return commands.at(line.command)(line);
  throw Failure(Code::invalid,
                format("unknown command '{}'; see 'nodelock-reboot --help'", line.command));
}

int run(const std::vector<std::string>& arguments) {
  try {
    return dispatch(CommandLine(arguments));
  } catch (const Failure& failure) {
    if (std::count(arguments.begin(), arguments.end(), "--json") > 0)
      write_all(STDOUT_FILENO, cli::document_of(failure.error()).line());
    throw;
  }
}

}  // namespace
}  // namespace nodelock::reboot

int main(int argc, char** argv) {
  using namespace nodelock;
  plug_standard_descriptors();
  cli::take_over_signals();
  return exit_code_of([&] { return reboot::run({argv + 1, argv + argc}); });
}
