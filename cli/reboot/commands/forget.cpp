// `forget`.
#include "cli/reboot/commands/commands.h"
#include "cli/reboot/commands/fleet.h"
#include "cli/reboot/commands/order_report.h"
#include "cli/rollout/report/history.h"
#include "protocol/os/system.h"

namespace nodelock::reboot {

int forget_node(const CommandLine& line) {
  line.require_good_config();
  Board board = board_of(line);
  OrderReport report;
  auto rows = board.picture().rows;
  std::erase_if(rows, [&](const PostedRow& each) {
    return each.row.node != line.operand && each.id != line.operand;
  });
  // A machine that was installed again has a new id under its old name.
  if (std::any_of(rows.begin(), rows.end(), [](const PostedRow& each) { return each.silent; })) {
    std::erase_if(rows, [](const PostedRow& each) { return !each.silent; });
  }
  if (rows.empty())
    throw Failure(
        Code::not_held,
        format("no node named {} has a row; see 'nodelock-reboot status --all'", line.operand));
  for (const PostedRow& posted : rows) {
    if (const auto lost = lost_attempt_of(posted, wall_now()))
      board.post(note_of(*lost, posted.id,
                         format("lost {}", lost->attempt.began.time_since_epoch().count())));
    // A waiting node hears of an order sooner than it reads the rows again.
    if (is_in_trouble(posted)) board.give(excuse_for(posted, 1h));
    board.remove({rollout::rows_topic, posted.id, posted.part});
  }
  board.log("forget", line.operand);
  report.record_change(
      format("{} is forgotten; a slot that it still has ends at its deadline", line.operand));
  return report.print(line);
}

}  // namespace nodelock::reboot
