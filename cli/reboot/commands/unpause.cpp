// `unpause`, for this node or for the fleet.
#include "cli/reboot/commands/commands.h"
#include "cli/reboot/commands/fleet.h"
#include "cli/reboot/commands/order_report.h"
#include "cli/reboot/commands/orders.h"

namespace nodelock::reboot {

int order_unpause(const CommandLine& line) {
  line.require_good_config();
  LinuxMachine machine(line);
  const StateDir& folder = machine.folder();
  const auto pause = folder.orders().pause;
  const bool ran_out = pause && pause->left(machine.now()) <= 0s;
  const bool changed = folder.remove(StateDir::pause_file) && !ran_out;
  if (changed) log_order(folder, folder.lock_for_order(), "unpause");
  return OrderReport{changed, {changed ? "the pause is over" : "there was no pause"}}.print(line);
}

int unpause_fleet(const CommandLine& line) {
  line.require_good_config();
  Board board = board_of(line);
  OrderReport report;
  const rollout::Scope& scope = line.scope;
  std::vector<std::string> ended;
  for (const FleetPause& pause : board.orders().pauses) {
    const bool is_meant = scope.all || (pause.group && has(scope.groups, *pause.group)) ||
                          (pause.node && has(scope.nodes, *pause.node));
    if (pause.id.empty()) {
      report.sentences.push_back(format("{}; that stands until the hold ends", pause.text()));
    } else if (is_meant && board.remove({rollout::orders_topic, pause.id})) {
      ended.push_back(format("the pause of {} by {}", pause.subject(), pause.by));
      report.record_change(format("the pause of {} is over; it was given by {}{}{}",
                                  pause.subject(), pause.by, pause.reason.empty() ? "" : ": ",
                                  pause.reason));
    } else if (!is_meant && !pause.group && !pause.node) {
      report.sentences.push_back(
          format("{}; that stands until 'nodelock-reboot unpause --all'", pause.text()));
    }
  }
  // This write keeps a pause that has timed out from landing later. It also tells an ordinary user
  // that only an admin may give the order.
  if (!report.changed) board.remove({rollout::orders_topic, "no such pause"});
  if (report.changed) board.log("unpause", scope.text(), joined(ended, "; "));
  if (report.sentences.empty()) report.sentences.emplace_back("there was no pause");
  return report.print(line);
}

}  // namespace nodelock::reboot
