// `pause`, for this node or for the fleet.
#include "cli/reboot/commands/commands.h"
#include "cli/reboot/commands/fleet.h"
#include "cli/reboot/commands/order_report.h"
#include "cli/reboot/commands/orders.h"
#include "protocol/base/duration.h"
#include "protocol/os/system.h"
#include "protocol/program/log.h"

namespace nodelock::reboot {
namespace {

std::string pause_in_words(const CommandLine& line) {
  return format("for {}{}{}", format_duration(line.pause), line.reason.empty() ? "" : ": ",
                line.reason);
}

std::vector<FleetPause> pauses_wanted(const CommandLine& line) {
  const FleetPause of_all{.reason = line.reason, .remaining = line.pause};
  if (line.scope.all) return {of_all};
  std::vector<FleetPause> pauses;
  for (const std::string& group : line.scope.groups) pauses.emplace_back(of_all).group = group;
  for (const std::string& node : line.scope.nodes) pauses.emplace_back(of_all).node = node;
  return pauses;
}

/// A node posts its row before its last look at the pauses. So it either sees the pause, or is
/// named here.
void add_late_nodes(OrderReport& report, const rollout::Picture& picture,
                    const rollout::Scope& scope) {
  for (const PostedRow& each : picture.rows) {
    if (each.row.state != NodeState::rebooting || each.silent || !scope.includes(each.row))
      continue;
    report.sentences.push_back(format(
        "{} may have run its reboot command already, and this does not undo that", *each.row.node));
  }
  for (const std::string& group : scope.groups) {
    if (FleetTable(picture, {.groups = {group}}, {}).lines.empty())
      log(Priority::warning,
          format("warning: no node has reported that it is in the group {}", group));
  }
}

}  // namespace

int order_pause(const CommandLine& line) {
  warn_of_bad_config(line);
  LinuxMachine machine(line);
  const StateDir& folder = machine.folder();
  const Fd lock = folder.lock_for_order();
  const Stamp now = machine.order_stamp();
  const auto earlier = folder.orders().pause;
  const bool stronger = !earlier || earlier->left(now) < line.pause;
  const Pause pause = stronger ? Pause{now, line.pause, line.reason} : *earlier;
  if (stronger) folder.save(pause);
  log_order(folder, lock, "pause", pause_in_words(line));

  const WallTime until = now.wall + pause.left(now);
  OrderReport report{
      .changed = stronger,
      .sentences = {format("reboots are paused until {}", line.settings.calendar.show(until))},
      .details = {{"until_unix_ms", unix_ms(until)}, {"reason", pause.reason}}};
  if (!stronger)
    report.sentences.emplace_back(
        "the earlier, longer pause stands; to shorten it, run 'nodelock-reboot unpause' first");
  const bool is_late = command_has_been_run(machine);
  const auto action = running_action(folder);
  report.details.set("too_late", is_late || action);
  if (is_late || action) report.sentences.push_back(action.value_or(too_late));
  return report.print(line);
}

int pause_fleet(const CommandLine& line) {
  if (!line.config_fault.empty()) log(Priority::warning, "warning: " + line.config_fault);
  Board board = board_of(line);
  OrderReport report;
  if (!line.scope.nodes.empty())
    rollout::require_known({.nodes = line.scope.nodes}, board.picture());
  for (const FleetPause& wanted : pauses_wanted(line)) {
    const FleetPause pause =
        rollout::pause_in(board.post(note_of(wanted, rollout::present_author()))).value();
    report.changed = report.changed || pause.changed;
    report.sentences.push_back(
        format("for another {}, {}", format_duration(pause.remaining), pause.text()));
    if (!pause.changed)
      report.sentences.emplace_back(
          "the earlier, longer pause stands; to shorten it, unpause first");
    report.details = {{"until_unix_ms", unix_ms(wall_now() + pause.remaining)},
                      {"reason", pause.reason},
                      {"by", pause.by}};
  }
  board.log("pause", line.scope.text(), pause_in_words(line));
  try {
    add_late_nodes(report, board.picture(), line.scope);
  } catch (const Failure& failure) {
    log(Priority::warning,
        format("warning: the pause is set, but the nodes could not be checked: {}",
               failure.what()));
  }
  return report.print(line);
}

}  // namespace nodelock::reboot
