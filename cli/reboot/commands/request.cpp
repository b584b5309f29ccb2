// `request`, for this node.
#include "cli/reboot/commands/commands.h"
#include "cli/reboot/commands/fleet.h"
#include "cli/reboot/commands/order_report.h"
#include "cli/reboot/commands/orders.h"
#include "cli/reboot/commands/wait.h"
#include "cli/reboot/service/hooks.h"
#include "protocol/base/duration.h"
#include "protocol/os/system.h"

namespace nodelock::reboot {
namespace {

/// Returns a sentence for each thing that keeps the requested reboot from beginning now.
std::vector<std::string> obstacles_to_request(LinuxMachine& machine) {
  std::vector<std::string> texts;
  try {
    const Forecast forecast = machine.forecast();
    for (const Verdict& each :
         objections(machine.settings(), forecast.stored, forecast.seen, machine.now()))
      texts.push_back(each.text);
    const Verdict& verdict = forecast.verdict;
    const bool is_another = texts.empty() || verdict.state != NodeState::deferred;
    if (verdict.code && is_another && (texts.empty() || texts.front() != verdict.text))
      texts.push_back(verdict.text);
    if (forecast.running != Running::service) {
      texts.emplace_back(
          "no coordinator is running as a service; start it with 'systemctl start "
          "nodelock-reboot', or make a pass with 'nodelock-reboot --once'");
    }
  } catch (const Failure& damaged) {
    texts.emplace_back(damaged.what());
  }
  return texts;
}

bool has_begun(const RebootRequest& action, const State& state) {
  const auto& attempt = state.attempt;
  return finished_request(state, action.id) != nullptr ||
         (attempt && attempt->step == Step::acting && has(attempt->requests, action.id));
}

OrderReport store_request(LinuxMachine& machine, const CommandLine& line, RebootRequest& stored) {
  const StateDir& folder = machine.folder();
  const Fd lock = folder.lock_for_order();
  const bool is_action = !line.action.empty();
  const auto earlier = is_action ? folder.orders().action : folder.orders().request;
  RebootRequest request{.at = machine.order_stamp(),
                        .reason = line.reason,
                        .now = line.now,
                        .by = present_user(),
                        .action = line.action};
  const State state = folder.state_if_readable();
  const bool stands = earlier && !(is_action ? has_begun(*earlier, state)
                                             : has_had_its_reboot(*earlier, state, request.at));
  if (stands && earlier->action != line.action) {
    throw Failure(Code::conflict, format("the action {} is still requested; wait for it, or run "
                                         "'nodelock-reboot cancel --action {}'",
                                         earlier->action, earlier->action));
  }
  if (is_action) request.id = stands ? earlier->id : format("{:08x}", random_number() >> 32U);
  if (stands) {
    request.now = request.now || earlier->now;
    if (request.reason.empty()) request.reason = earlier->reason;
    request.first_given = earlier->first_given.value_or(earlier->at.wall);
  }
  folder.save(request);
  const std::string work = FleetRequest{.action = line.action}.work();
  log_order(folder, lock, "request",
            format("{}{}{}", work, line.reason.empty() ? "" : ": ", line.reason));
  stored = request;

  OrderReport report{
      .changed = !stands || request.now != earlier->now || request.reason != earlier->reason,
      .sentences = {work + " is requested"},
      .details = {{"now", request.now}, {"reason", request.reason}}};
  if (request.now && !line.now)
    report.sentences.emplace_back("the --now of the earlier request stands");
  return report;
}

}  // namespace

int order_request(const CommandLine& line) {
  line.require_good_config();
  LinuxMachine machine(line);
  const std::string& hooks_dir = machine.settings().hooks_dir;
  if (!line.action.empty() && !has(find_actions(hooks_dir), line.action))
    throw Failure(Code::denied,
                  format("{}/actions/{} is not an executable file, so nothing is requested",
                         hooks_dir, line.action));
  if (line.older_than) {
    const Micros uptime = machine.forecast().plan.memory.state.boot->age(machine.now());
    if (uptime < *line.older_than)
      return OrderReport{
          .sentences = {format("the node booted only {} ago, so nothing is requested",
                               format_duration(uptime))}}
          .print(line);
  }
  RebootRequest request;
  OrderReport report = store_request(machine, line, request);
  const auto obstacles = obstacles_to_request(machine);
  for (const std::string& obstacle : obstacles) report.sentences.push_back("but " + obstacle);
  report.details.set("obstacles", obstacles);
  report.print(line);
  return line.wait ? follow_node(machine, line, request) : 0;
}

}  // namespace nodelock::reboot
