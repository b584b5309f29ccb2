// `resume`, for this node or for the fleet.
#include "cli/reboot/commands/commands.h"
#include "cli/reboot/commands/fleet.h"
#include "cli/reboot/commands/order_report.h"
#include "cli/reboot/commands/orders.h"
#include "protocol/os/system.h"

namespace nodelock::reboot {
namespace {

/// Returns the names of the nodes that are down or have failed.
std::vector<std::string> excuse_nodes(Board& board, const FleetTable& table,
                                      const rollout::FleetOrders& orders, OrderReport& report) {
  std::vector<std::string> names;
  for (const TableLine& line : table.lines) {
    if (!is_in_trouble(line.posted)) continue;
    names.push_back(line.node());
    report.sentences.push_back(format("{} is {}, and is excused: the other nodes go on without it",
                                      line.node(), name_of(line.state)));
    if (orders.is_excused(line.posted)) continue;
    board.post(excuse_note(line.posted, rollout::present_author(), rollout::keep_history));
    report.changed = true;
  }
  return names;
}

void remove_spent_excuses(Board& board, const rollout::Picture& picture,
                          const rollout::FleetOrders& orders) {
  auto spent = orders.excuses;
  for (const PostedRow& posted : picture.rows) {
    if (is_in_trouble(posted)) spent.erase(key_of(posted));
  }
  for (const auto& [key, excuse] : spent) board.remove(rollout::removal_of_excuse(key));
}

}  // namespace

int order_resume(const CommandLine& line) {
  line.require_good_config();
  LinuxMachine machine(line);
  const StateDir& folder = machine.folder();
  const State state = folder.state();
  const bool pending = folder.orders().resume != state.last_resume;
  OrderReport report;
  std::vector<std::string> resumed;

  // An agent that does not answer must not keep the rest from being done.
  std::optional<Error> trouble;
  for (const LockName& lock : locks_of(line.settings, state)) {
    const LockView view = machine.locks().look(lock);
    const bool halted = is_own_halt(lock, view, state);
    const auto error = halted ? machine.locks().resume(lock) : view.error;
    if (halted && !error) {
      report.record_change(format("{} is resumed", lock.name));
      resumed.push_back(lock.name);
    } else if (error && error->code == Code::halted) {
      report.sentences.push_back(format("another node's halt is left alone: {}", error->message));
    } else if (error && error->code != Code::not_held) {
      trouble = error;
    }
  }
  const bool awaited = command_has_been_run(machine);
  const Stamp now = machine.order_stamp();
  folder.save(StateDir::resume_file, now);
  log_order(folder, folder.lock_for_order(), "resume");
  if (now.clock_behind)
    report.record_change(format("the present clock is accepted: it is {}", format_utc(now.wall)));
  if (!pending && (state.failing || state.repeats >= line.settings.max_repeats))
    report.record_change("the failure is cleared");
  if (awaited)
    close_attempt_without_reboot(machine, state.attempt.value_or(Attempt{}).owner, report);
  if (trouble) throw Failure(*trouble);
  if (report.sentences.empty())
    report.sentences.emplace_back("nothing had failed, and nothing was halted");
  report.details.set("resumed", resumed);
  return report.print(line);
}

int resume_fleet(const CommandLine& line) {
  line.require_good_config();
  Board board = board_of(line);
  const rollout::Picture picture = board.picture();
  const rollout::FleetOrders orders = board.orders();
  const FleetTable table(picture, line.scope, wall_now());
  const rollout::Author author = rollout::present_author();
  OrderReport report;
  report.details.set("excused", excuse_nodes(board, table, orders, report));
  remove_spent_excuses(board, picture, orders);

  std::vector<std::string> resumed;
  for (const HaltInfo& halt : table.halts) {
    board.post(rollout::note_of(halt));
    const Reply reply = board.client().resume(halt.name);
    if (reply.is(Code::not_held)) continue;
    if (reply.error) throw Failure(*reply.error);
    report.record_change(format("{} is resumed", halt.name));
    resumed.push_back(halt.name);
  }
  // This wakes the coordinators, so it comes after the locks have been resumed.
  if (line.scope.all) board.post(resume_note(std::nullopt, author));
  for (const std::string& group : line.scope.groups) board.post(resume_note(group, author));
  board.log("resume", line.scope.text(), joined(report.sentences, "; "));

  for (const TableLine& each : table.lines) {
    if (each.state != NodeState::halted || each.cause != Cause::lock) continue;
    report.record_change(
        format("{} is told to resume its own lock, if its reboot has halted that", each.node()));
  }
  if (report.sentences.empty()) report.sentences.emplace_back("nothing was halted");
  report.details.set("resumed", resumed);
  return report.print(line);
}

}  // namespace nodelock::reboot
