// The orders that a person gives to a whole fleet, or to one group.
#include <algorithm>

#include "cli/reboot/commands.h"
#include "cli/reboot/fleet_view.h"
#include "cli/reboot/receipt.h"
#include "protocol/base/duration.h"
#include "protocol/os/system.h"
#include "protocol/program/log.h"

namespace nodelock::reboot {

int pause_fleet(const CommandLine& line) {
  if (!line.config_fault.empty()) log(Priority::warning, "warning: " + line.config_fault);
  Board board = board_of(line);
  const FleetPause pause = board.pause(line.in, line.pause, line.reason);
  Receipt receipt{
      .changed = pause.changed,
      .sentences = {format("for another {}, {}", format_duration(pause.remaining), pause.text())},
      .details = {{"until_unix_ms", unix_ms(wall_now() + pause.remaining)},
                  {"reason", pause.reason},
                  {"by", pause.by}}};
  if (!pause.changed)
    receipt.sentences.emplace_back(
        "the earlier, longer pause stands; to shorten it, unpause first");
  try {
    const auto rows = line.in ? board.rows() : std::vector<PostedRow>();
    if (line.in && std::none_of(rows.begin(), rows.end(), [&](const PostedRow& each) {
          return is_meant(line, each.row.groups);
        })) {
      log(Priority::warning,
          format("warning: no node has reported that it is in the group {}", *line.in));
    }
  } catch (const Failure& failure) {
    log(Priority::warning,
        format("warning: the pause is set, but the group could not be checked: {}",
               failure.what()));
  }
  return receipt.print(line);
}

int unpause_fleet(const CommandLine& line) {
  line.require_good_config();
  Board board = board_of(line);
  Receipt receipt;
  for (const FleetPause& pause : board.pauses()) {
    if (line.all || pause.group == line.in) {
      if (board.unpause(pause))
        receipt.note_change(format("the pause of {} is over", pause.group.value_or("the fleet")));
    } else if (!pause.group) {
      receipt.sentences.push_back(
          format("{}; that stands until 'nodelock-reboot unpause --all'", pause.text()));
    }
  }
  if (receipt.sentences.empty()) {
    // An ordinary user is to hear that this takes an admin, whether or not there is a pause.
    board.unpause({.id = "no such pause"});
    receipt.sentences.emplace_back("there was no pause");
  }
  return receipt.print(line);
}

int resume_fleet(const CommandLine& line) {
  line.require_good_config();
  Board board = board_of(line);
  const FleetView view(board, line);
  board.order_resume(line.in);

  Receipt receipt{.details = {{"resumed", Document::array()}}};
  for (const HaltInfo& halt : view.halts) {
    const Reply reply = board.client().resume(halt.name);
    if (reply.is(Code::not_held)) continue;
    if (reply.error) throw Failure(*reply.error);
    receipt.note_change(format("{} is resumed", halt.name));
    receipt.details["resumed"].push_back(halt.name);
  }
  for (const PostedRow& posted : view.rows) {
    if (posted.row.state != NodeState::halted || posted.row.cause != Cause::lock) continue;
    receipt.note_change(format("{} is told to resume its own lock, if its reboot has halted that",
                               *posted.row.node));
  }
  if (receipt.sentences.empty()) receipt.sentences.emplace_back("nothing was halted");
  return receipt.print(line);
}

int forget_node(const CommandLine& line) {
  line.require_good_config();
  Board board = board_of(line);
  Receipt receipt;
  auto rows = board.rows();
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
  for (const PostedRow& posted : rows) board.forget(posted.id);
  receipt.note_change(
      format("{} is forgotten; a slot that it still has ends at its deadline", line.operand));
  return receipt.print(line);
}

}  // namespace nodelock::reboot
