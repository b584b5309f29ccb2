// `resume`, for this node or for the fleet.
#include "cli/reboot/commands/commands.h"
#include "cli/reboot/commands/fleet_view.h"
#include "cli/reboot/commands/order_report.h"
#include "cli/reboot/commands/orders.h"

namespace nodelock::reboot {

int order_resume(const CommandLine& line) {
  line.require_good_config();
  Machine machine(line);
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
    const auto error =
        halted ? machine.locks().client(lock.fleet).resume(lock.name).error : view.error;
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
  const FleetView view(board, line);
  board.order_resume(line.in);

  OrderReport report;
  std::vector<std::string> resumed;
  for (const HaltInfo& halt : view.halts) {
    const Reply reply = board.client().resume(halt.name);
    if (reply.is(Code::not_held)) continue;
    if (reply.error) throw Failure(*reply.error);
    report.record_change(format("{} is resumed", halt.name));
    resumed.push_back(halt.name);
  }
  for (const PostedRow& posted : view.rows) {
    if (posted.row.state != NodeState::halted || posted.row.cause != Cause::lock) continue;
    report.record_change(format("{} is told to resume its own lock, if its reboot has halted that",
                                *posted.row.node));
  }
  if (report.sentences.empty()) report.sentences.emplace_back("nothing was halted");
  report.details.set("resumed", resumed);
  return report.print(line);
}

}  // namespace nodelock::reboot
