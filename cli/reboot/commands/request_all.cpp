// `request` with --all, --in or --node.
#include "cli/reboot/commands/commands.h"
#include "cli/reboot/commands/order_report.h"
#include "cli/reboot/commands/wait.h"
#include "cli/rollout/report/targets.h"
#include "protocol/base/duration.h"
#include "protocol/os/system.h"
#include "protocol/program/log.h"

namespace nodelock::reboot {
namespace {

/// Every coordinator reads the standing requests again and again, so the finished ones are removed.
void make_room_for_a_request(Board& board, const rollout::FleetOrders& orders,
                             const rollout::Picture& picture) {
  std::size_t standing = 0;
  for (const FleetRequest& request : orders.requests) {
    if (!is_finished(request, picture.rows)) {
      ++standing;
      continue;
    }
    for (const Unpost& note : removal_of(request)) board.remove(note);
  }
  if (standing < rollout::most_requests) return;
  throw Failure(Code::limit, format("{} requests are still open, which is the limit; cancel some, "
                                    "or forget the nodes that are gone",
                                    standing));
}

void post_request(Board& board, const FleetRequest& request) {
  try {
    for (const Post& note : notes_of(request, rollout::present_author())) board.post(note);
  } catch (const Failure& failure) {
    if (!outcome_unknown(failure.code())) throw;
    throw Failure(
        failure.code(),
        format("{}; the request may stand all the same: repeat it, or cancel it", failure.what()));
  }
}

}  // namespace

int request_of_fleet(const CommandLine& line) {
  line.require_good_config();
  Board board = board_of(line);
  const rollout::FleetOrders orders = board.orders();
  const rollout::Picture picture = board.picture();
  require_known(line.scope, picture);
  if (picture.rows.empty())
    throw Failure(Code::not_held, "no coordinator in the fleet has reported");

  const auto targets =
      targets_of(picture.rows, line.scope, line.action,
                 line.older_than ? std::optional(wall_now() - *line.older_than) : std::nullopt);
  if (!targets.unable.empty() && (!line.partial || targets.nodes.empty())) {
    throw Failure(
        Code::denied,
        format("nothing is requested, since these nodes cannot obey: {}{}", joined(targets.unable),
               targets.nodes.empty() ? "" : "; to order the others, add --partial"));
  }
  OrderReport report{.details = {{"now", line.now},
                                 {"reason", line.reason},
                                 {"nodes", targets.nodes},
                                 {"left_out", targets.too_young},
                                 {"cannot_obey", targets.unable}}};
  if (!targets.unable.empty())
    log(Priority::warning,
        format("warning: these nodes cannot obey, and are left out: {}", joined(targets.unable)));
  if (!targets.too_young.empty())
    report.sentences.push_back(format("{} booted less than {} ago", joined(targets.too_young),
                                      format_duration(*line.older_than)));
  if (targets.nodes.empty()) {
    report.sentences.emplace_back("nothing is requested");
    return report.print(line);
  }

  const FleetRequest request{.id = format("{:08x}", random_number() >> 32U),
                             .action = line.action,
                             .reason = line.reason,
                             .now = line.now,
                             .targets = targets.boots};
  make_room_for_a_request(board, orders, picture);
  post_request(board, request);
  board.log("request", line.scope.text(),
            format("{}{}{}", request.work(), line.reason.empty() ? "" : ": ", line.reason));
  report.record_change(format("{} is requested of {}", request.work(), joined(targets.nodes)));
  for (const FleetPause& pause :
       pauses_meant(orders, line.scope, FleetTable(picture, line.scope, {})))
    report.sentences.push_back("but " + pause.text());
  report.print(line);
  return line.wait ? follow_request(board, line, request, picture.rows) : 0;
}

}  // namespace nodelock::reboot
