// `cancel`, for this node or for the fleet.
#include "cli/reboot/commands/commands.h"
#include "cli/reboot/commands/fleet.h"
#include "cli/reboot/commands/order_report.h"
#include "cli/reboot/commands/orders.h"
#include "protocol/base/phrases.h"
#include "protocol/program/log.h"

namespace nodelock::reboot {
namespace {

bool has_request_of_fleet(LinuxMachine& machine) {
  if (!machine.settings().fleet() || !machine.settings().accept_requests) return false;
  Observations seen;
  machine.world().look({Action::Kind::ask_fleet}, {}, seen, [] { return false; });
  const State state = machine.folder().state_if_readable();
  const auto& requests = seen.answers.fleet->requests;
  return std::any_of(requests.begin(), requests.end(), [&](const FleetRequest& request) {
    return request.targets.contains(machine.reporter().identity().handle) &&
           finished_request(state, request.id) == nullptr;
  });
}

/// Returns the names of the nodes of `scope` that still had to carry the request out.
std::vector<std::string> cancel_for(Board& board, FleetRequest request,
                                    const std::vector<PostedRow>& rows,
                                    const rollout::Scope& scope) {
  std::vector<std::string> names;
  std::vector<std::string> handles;
  for (const PostedRow& posted : rows) {
    if (!scope.includes(posted.row) || !request.is_open_for(posted.row)) continue;
    names.push_back(*posted.row.node);
    handles.push_back(posted.row.abilities->handle);
    request.targets.erase(handles.back());
  }
  if (scope.all || request.targets.empty()) {
    for (const Unpost& note : removal_of(request)) board.remove(note);
  } else {
    for (const Post& note : rollout::cancel_notes(request.id, handles)) board.post(note);
  }
  return names;
}

}  // namespace

int order_cancel(const CommandLine& line) {
  warn_of_bad_config(line);
  LinuxMachine machine(line);
  const StateDir& folder = machine.folder();
  OrderReport report;
  Fd lock = folder.lock_for_order();
  const auto action = folder.orders().action;
  if (line.action.empty() && folder.remove(StateDir::request_file))
    report.record_change("the request is cancelled");
  if ((line.action.empty() || (action && action->action == line.action)) &&
      folder.remove(StateDir::action_file))
    report.record_change("the request for an action is cancelled");
  if (report.changed) log_order(folder, lock, "cancel", line.action);
  if (!report.changed) report.sentences.emplace_back("there was no request");
  const auto begun = running_action(folder);
  if (begun) report.sentences.push_back(*begun);
  const bool is_late = command_has_been_run(machine);
  lock.reset();
  report.details.set("too_late", is_late || begun);
  if (is_late) {
    const std::string owner = folder.state().attempt.value_or(Attempt{}).owner;
    folder.save(StateDir::cancel_file, machine.order_stamp());
    close_attempt_without_reboot(machine, owner, report);
  }

  Observations seen;
  if (machine.config().ever_good())
    machine.look({Action::Kind::ask_sentinel}, {}, seen, [] { return false; });
  const bool still_needed = seen.answers.sentinel && seen.answers.sentinel->needed;
  report.details.set("needed", still_needed);
  if (still_needed) {
    report.sentences.emplace_back(
        "the sentinel still asks for a reboot; to hold that off, run 'nodelock-reboot pause "
        "DURATION'");
  }
  if (machine.config().ever_good() && has_request_of_fleet(machine)) {
    report.sentences.push_back(
        format("a request of the fleet still stands; to take it back, run 'nodelock-reboot cancel "
               "--node {}'",
               shell_word(machine.reporter().identity().node)));
  }
  return report.print(line);
}

int cancel_in_fleet(const CommandLine& line) {
  if (!line.config_fault.empty()) log(Priority::warning, "warning: " + line.config_fault);
  Board board = board_of(line);
  const rollout::FleetOrders orders = board.orders();
  const rollout::Picture picture = board.picture();
  require_known(line.scope, picture);

  OrderReport report;
  std::vector<std::string> names;
  for (const FleetRequest& request : orders.requests) {
    if (!line.action.empty() && request.action != line.action) continue;
    const auto cancelled = cancel_for(board, request, picture.rows, line.scope);
    if (cancelled.empty()) continue;
    report.record_change(format("the request of {} for {} is cancelled for {}", request.by,
                                request.work(), joined(cancelled)));
    names.insert(names.end(), cancelled.begin(), cancelled.end());
  }
  // This write tells an ordinary user that only an admin may give the order.
  if (!report.changed) board.remove({rollout::orders_topic, "no such request"});
  if (report.changed) board.log("cancel", line.scope.text(), joined(report.sentences, "; "));
  if (!report.changed) report.sentences.emplace_back("there was no request");

  // A node posts its row before its last look at the orders.
  for (const PostedRow& posted : report.changed ? board.picture().rows : std::vector<PostedRow>()) {
    if (posted.row.state == NodeState::rebooting && has(names, *posted.row.node))
      report.sentences.push_back(
          format("{} may have begun already, and this does not undo that", *posted.row.node));
  }
  report.details.set("nodes", names);
  return report.print(line);
}

}  // namespace nodelock::reboot
