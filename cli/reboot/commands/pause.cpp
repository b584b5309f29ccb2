// `pause`, for this node or for the fleet.
#include "cli/reboot/commands/commands.h"
#include "cli/reboot/commands/fleet_view.h"
#include "cli/reboot/commands/order_report.h"
#include "cli/reboot/commands/orders.h"
#include "protocol/base/duration.h"
#include "protocol/os/system.h"
#include "protocol/program/log.h"

namespace nodelock::reboot {

int order_pause(const CommandLine& line) {
  warn_of_bad_config(line);
  Machine machine(line);
  const StateDir& folder = machine.folder();
  const Fd lock = folder.lock_for_order();
  const Stamp now = machine.order_stamp();
  const auto earlier = folder.orders().pause;
  const bool stronger = !earlier || earlier->left(now) < line.pause;
  const Pause pause = stronger ? Pause{now, line.pause, line.reason} : *earlier;
  if (stronger) folder.save(pause);

  const WallTime until = now.wall + pause.left(now);
  OrderReport report{
      .changed = stronger,
      .sentences = {format("reboots are paused until {}", line.settings.calendar.show(until))},
      .details = {{"until_unix_ms", unix_ms(until)}, {"reason", pause.reason}}};
  if (!stronger)
    report.sentences.emplace_back(
        "the earlier, longer pause stands; to shorten it, run 'nodelock-reboot unpause' first");
  const bool is_late = command_has_been_run(machine);
  report.details.set("too_late", is_late);
  if (is_late) report.sentences.emplace_back(too_late);
  return report.print(line);
}

int pause_fleet(const CommandLine& line) {
  if (!line.config_fault.empty()) log(Priority::warning, "warning: " + line.config_fault);
  Board board = board_of(line);
  const FleetPause pause = board.pause(line.in, line.pause, line.reason);
  OrderReport report{
      .changed = pause.changed,
      .sentences = {format("for another {}, {}", format_duration(pause.remaining), pause.text())},
      .details = {{"until_unix_ms", unix_ms(wall_now() + pause.remaining)},
                  {"reason", pause.reason},
                  {"by", pause.by}}};
  if (!pause.changed)
    report.sentences.emplace_back("the earlier, longer pause stands; to shorten it, unpause first");
  try {
    // A node posts its row before its last look at the pauses. So it either sees this pause, or is
    // named here.
    const auto rows = board.rows();
    for (const PostedRow& each : rows) {
      if (each.row.state != NodeState::rebooting || each.silent || !is_meant(line, each.row.groups))
        continue;
      report.sentences.push_back(
          format("{} may have run its reboot command already, and this does not undo that",
                 *each.row.node));
    }
    if (line.in && std::none_of(rows.begin(), rows.end(), [&](const PostedRow& each) {
          return is_meant(line, each.row.groups);
        })) {
      log(Priority::warning,
          format("warning: no node has reported that it is in the group {}", *line.in));
    }
  } catch (const Failure& failure) {
    log(Priority::warning,
        format("warning: the pause is set, but the nodes could not be checked: {}",
               failure.what()));
  }
  return report.print(line);
}

}  // namespace nodelock::reboot
