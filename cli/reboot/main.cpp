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
  const std::map<std::string, Command*> commands{{"", line.dry_run ? show_status : coordinate},
                                                 {"status", show_status},
                                                 {"check", check_node},
                                                 {"request", order_request},
                                                 {"cancel", order_cancel},
                                                 {"wait", wait_for_node},
                                                 {"pause", order_pause},
                                                 {"unpause", order_unpause},
                                                 {"resume", order_resume},
                                                 {"history", show_history},
                                                 {"metrics", show_metrics},
                                                 {"window", show_window},
                                                 {"forget", forget_node}};
  const std::map<std::string, Command*> for_the_fleet{
      {"status", show_fleet_status},   {"pause", pause_fleet},
      {"unpause", unpause_fleet},      {"resume", resume_fleet},
      {"history", show_fleet_history}, {"metrics", show_fleet_metrics},
      {"forget", forget_node},         {"request", request_of_fleet},
      {"cancel", cancel_in_fleet},     {"wait", wait_for_fleet},
      {"check", check_fleet}};
  // `status` and `check` list this among their findings, and the coordinator fails for it.
  if (!line.fleet_fault.empty() && !line.command.empty() && !is_among(line.command, "status check"))
    log(Priority::warning, "warning: " + line.fleet_fault);
  const auto& known = line.scope.is_given() ? for_the_fleet : commands;
  if (const auto found = known.find(line.command); found != known.end()) return found->second(line);
  throw Failure(Code::invalid,
                format("unknown command '{}'; see 'nodelock-reboot --help'", line.command));
}

int run(const std::vector<std::string>& arguments) {
  try {
    return dispatch(CommandLine(arguments));
  } catch (const Failure& failure) {
    if (std::count(arguments.begin(), arguments.end(), "--json") > 0)
      write_all(STDOUT_FILENO, cli::Document::of(failure.error()).line());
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
