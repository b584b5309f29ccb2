// `unpause`, for this node or for the fleet.
#include "cli/reboot/commands/commands.h"
#include "cli/reboot/commands/fleet_view.h"
#include "cli/reboot/commands/order_report.h"
#include "cli/reboot/service/machine.h"

namespace nodelock::reboot {

int order_unpause(const CommandLine& line) {
  line.require_good_config();
  Machine machine(line);
  const StateDir& folder = machine.folder();
  const auto pause = folder.orders().pause;
  const bool ran_out = pause && pause->left(machine.now()) <= 0s;
  const bool changed = folder.remove(StateDir::pause_file) && !ran_out;
  return OrderReport{changed, {changed ? "the pause is over" : "there was no pause"}}.print(line);
}

int unpause_fleet(const CommandLine& line) {
  line.require_good_config();
  Board board = board_of(line);
  OrderReport report;
  for (const FleetPause& pause : board.pauses()) {
    if (line.all || pause.group == line.in) {
      if (board.unpause(pause))
        report.record_change(format("the pause of {} is over", pause.group.value_or("the fleet")));
    } else if (!pause.group) {
      report.sentences.push_back(
          format("{}; that stands until 'nodelock-reboot unpause --all'", pause.text()));
    }
  }
  // This write keeps a pause that has timed out from landing later. It also tells an ordinary user
  // that only an admin may give the order.
  if (!report.changed) board.unpause({.id = "no such pause"});
  if (report.sentences.empty()) report.sentences.emplace_back("there was no pause");
  return report.print(line);
}

}  // namespace nodelock::reboot
