// `request`.
#include "cli/reboot/commands/commands.h"
#include "cli/reboot/commands/order_report.h"
#include "cli/reboot/service/machine.h"

namespace nodelock::reboot {
namespace {

/// Returns a sentence for each thing that keeps the requested reboot from beginning now.
std::vector<std::string> obstacles_to_request(Machine& machine) {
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

OrderReport store_request(Machine& machine, const CommandLine& line) {
  const StateDir& folder = machine.folder();
  const Fd lock = folder.lock_for_order();
  const auto earlier = folder.orders().request;
  RebootRequest request{machine.order_stamp(), line.reason, line.now};
  const bool stands =
      earlier && !has_had_its_reboot(*earlier, folder.state_if_readable(), request.at);
  if (stands) {
    request.now = request.now || earlier->now;
    if (request.reason.empty()) request.reason = earlier->reason;
    request.first_given = earlier->first_given.value_or(earlier->at.wall);
  }
  folder.save(request);

  OrderReport report{
      .changed = !stands || request.now != earlier->now || request.reason != earlier->reason,
      .sentences = {"a reboot is requested"},
      .details = {{"now", request.now}, {"reason", request.reason}}};
  if (request.now && !line.now)
    report.sentences.emplace_back("the --now of the earlier request stands");
  return report;
}

}  // namespace

int order_request(const CommandLine& line) {
  line.require_good_config();
  Machine machine(line);
  OrderReport report = store_request(machine, line);
  const auto obstacles = obstacles_to_request(machine);
  for (const std::string& obstacle : obstacles) report.sentences.push_back("but " + obstacle);
  report.details.set("obstacles", obstacles);
  return report.print(line);
}

}  // namespace nodelock::reboot
