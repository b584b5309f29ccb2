// `excuse` and `forget`, which let the other nodes go on without one node.
#include "cli/reboot/commands/commands.h"
#include "cli/reboot/commands/fleet.h"
#include "cli/reboot/commands/order_report.h"
#include "cli/rollout/orders/notes.h"
#include "cli/rollout/report/history.h"
#include "protocol/base/duration.h"
#include "protocol/os/system.h"

namespace nodelock::reboot {
namespace {

using rollout::Standing;

/// A machine that was installed again has a new id under its old name. Its old row is meant then.
std::vector<PostedRow> rows_named(const std::string& name, const Picture& picture) {
  std::vector<PostedRow> rows = picture.rows;
  std::erase_if(rows,
                [&](const PostedRow& each) { return each.row.node != name && each.id != name; });
  const auto is_gone = [](const PostedRow& each) {
    const Standing standing = standing_of(each, {}, wall_now());
    return each.silent || standing == Standing::lost || each.row.down == Cause::stopped;
  };
  if (std::ranges::any_of(rows, is_gone)) std::erase_if(rows, std::not_fn(is_gone));
  return rows;
}

/// Returns the slots of `rows`, and those that the node holds without a row.
std::vector<HoldInfo> slots_of(const std::string& name, const std::vector<PostedRow>& rows,
                               const Picture& picture) {
  std::vector<HoldInfo> holds;
  for (const rollout::Slot& slot : picture.slots) {
    const auto is_holder = [&](const PostedRow& each) {
      return key_of(each) == key_of(picture.rows[*slot.row]);
    };
    const bool is_meant = slot.row ? std::ranges::any_of(rows, is_holder)
                                   : slot.hold.node == name && rollout::is_for_a_reboot(slot.hold);
    if (is_meant && !slot.has_ended) holds.push_back(slot.hold);
  }
  return holds;
}

void free_slots(Board& board, const std::vector<HoldInfo>& holds, const CommandLine& line,
                OrderReport& report) {
  for (const HoldInfo& hold : holds) {
    const Reply reply = board.client().release(
        {.name = hold.name,
         .which = {.token = hold.token},
         .after = 0ms,
         .reason = format("nodelock-reboot {} {}", line.command, line.operand)});
    if (reply.error && !reply.is(Code::not_held)) throw Failure(*reply.error);
    report.record_change(format("its slot of {} is free", hold.name));
  }
}

Failure no_row_for(const std::string& name) {
  return {Code::not_held,
          format("no node named {} has a row; see 'nodelock-reboot status --all'", name)};
}

}  // namespace

int excuse_node(const CommandLine& line) {
  line.require_good_config();
  Board board = board_of(line);
  board.fence();
  const Picture picture = board.picture();
  std::vector<PostedRow> rows = rows_named(line.operand, picture);
  if (rows.empty()) throw no_row_for(line.operand);
  std::erase_if(rows, [](const PostedRow& each) {
    return each.row.is_well() && standing_of(each, {}, wall_now()) == Standing::in_service;
  });

  OrderReport report;
  if (rows.empty()) {
    report.sentences.push_back(format("{} is in service, so it is not excused", line.operand));
    return report.print(line);
  }
  for (const PostedRow& posted : rows) {
    Order excuse = excuse_for(posted, line.length);
    excuse.reason = line.reason;
    board.give(excuse);
  }
  board.log("excuse", line.operand,
            format("for {}{}", format_duration(line.length), rollout::because(line.reason)));
  report.record_change(format(
      "{} is excused: the other nodes go on without it for {}, or until it is back in service",
      line.operand, format_duration(line.length)));
  free_slots(board, slots_of(line.operand, rows, picture), line, report);
  return report.print(line);
}

int forget_node(const CommandLine& line) {
  line.require_good_config();
  Board board = board_of(line);
  board.fence();
  const Picture picture = board.picture();
  const Orders orders = board.orders();
  const std::vector<PostedRow> rows = rows_named(line.operand, picture);
  const std::vector<HoldInfo> slots = slots_of(line.operand, rows, picture);
  if (rows.empty() && slots.empty()) throw no_row_for(line.operand);

  for (const PostedRow& posted : rows) {
    if (const auto lost = lost_attempt_of(posted, wall_now()))
      board.add_to_history(*lost, posted.id);
    for (const Order& request : orders.of(OrderKind::request)) {
      if (const auto expiry = expiry_of(request, posted.row))
        board.add_to_history(*expiry, posted.id);
    }
    Order excuse = excuse_for(posted, 1h);
    excuse.episode = rollout::forgotten;
    board.give(excuse);
    board.remove({rollout::rows_topic, posted.id, posted.part});
  }
  board.log("forget", line.operand);
  OrderReport report;
  report.record_change(format("{} is forgotten", line.operand));
  free_slots(board, slots, line, report);
  return report.print(line);
}

}  // namespace nodelock::reboot
