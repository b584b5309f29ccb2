// `wait`, and the --wait of `request`.
#include "cli/reboot/commands/wait.h"

#include "cli/reboot/commands/commands.h"
#include "cli/reboot/commands/json.h"
#include "cli/rollout/report/progress.h"
#include "cli/rollout/slots/precedence.h"
#include "protocol/base/duration.h"
#include "protocol/base/limits.h"
#include "protocol/os/system.h"
#include "protocol/program/log.h"

namespace nodelock::reboot {
namespace {

using rollout::Progress;

constexpr Micros look_period = 1s;
/// A large fleet is looked at less often.
constexpr Micros look_period_per_row = 10ms;

void print_change(const CommandLine& line, const Progress::Change& change) {
  const Document json{{"at_unix_ms", unix_ms(wall_now())},
                      {"node", change.node},
                      {"state", change.state},
                      {"cause", word_or_null(change.cause)},
                      {"detail", text_or_null(change.detail)}};
  const std::string text =
      format("{}  {}  {}{}{}", format_utc(wall_now(), "%Y-%m-%dT%H:%M:%SZ"), change.node,
             change.state, change.detail.empty() ? "" : "  ", change.detail);
  cli::print(line.json ? json.line() : printable(text) + '\n');
}

int print_ending(const CommandLine& line, const Progress::Ending& ending) {
  if (ending.code) throw Failure(*ending.code, ending.text);
  cli::print(line.json ? Document{{"exit_code", 0}, {"summary", ending.text}}.line()
                       : ending.text + '\n');
  return 0;
}

Failure time_is_up(const CommandLine& line, std::string_view why) {
  return {Code::busy, format("the time of {} is up, and {}{}", format_duration(*line.wait), why,
                             line.command == "request" ? "; the request still stands" : "")};
}

/// Calls `look` until it has an ending, and rides through an outage of the store.
int follow_fleet(const CommandLine& line, const std::optional<Progress>& progress,
                 const std::function<std::size_t()>& look) {
  const BootTime give_up = boot_now() + line.wait.value_or(limits::duration);
  for (std::string outage;;) {
    std::size_t rows = 0;
    try {
      rows = look();
      outage.clear();
    } catch (const Failure& failure) {
      if (!outcome_unknown(failure.code())) throw;
      if (std::exchange(outage, failure.what()).empty())
        log(Priority::warning, format("warning: {}; trying again", outage));
    }
    if (progress && progress->ending()) return print_ending(line, *progress->ending());
    if (boot_now() >= give_up) {
      throw time_is_up(line, outage.empty() ? format("these nodes are not through: {}",
                                                     joined(progress->pending()))
                                            : format("the fleet cannot be asked: {}", outage));
    }
    poll_until({}, std::min(give_up, boot_now() + look_period +
                                         look_period_per_row * static_cast<std::int64_t>(rows)));
  }
}

/// One group of each node is enough to reach it.
std::vector<rollout::Look> looks_for(const rollout::Scope& scope, const rollout::Picture& picture,
                                     const rollout::FleetOrders& orders) {
  std::vector<rollout::Look> looks;
  for (const PostedRow& posted : picture.rows) {
    const rollout::Row& row = posted.row;
    if (scope.includes(row) && row.can_look() && !row.groups.empty() &&
        serial_for(looks, row.groups.front()) == 0)
      looks.push_back(next_look(row.groups.front(), orders, wall_now()));
  }
  return looks;
}

std::optional<Progress::Ending> ending_of(const Forecast& forecast,
                                          const std::optional<RebootRequest>& request) {
  const Verdict& verdict = forecast.verdict;
  const State& state = forecast.stored;
  const bool is_action = request && !request->action.empty();
  const FinishedRequest* finished = is_action ? finished_request(state, request->id) : nullptr;
  if (verdict.state == NodeState::halted) return {{Code::halted, verdict.text}};
  if (verdict.state == NodeState::failed || verdict.needs_person)
    return {{Code::failed, verdict.text}};
  if (finished != nullptr && finished->failed)
    return {{Code::failed, format("the action {} has failed", request->action)}};
  if (!request) {
    if (verdict.state != NodeState::idle || state.attempt) return std::nullopt;
    return {{std::nullopt, "no reboot is needed"}};
  }
  if (is_action ? finished != nullptr && finished->proven
                : state.answered_request == request->at && !state.attempt)
    return {{std::nullopt, "the node has done the work, and is healthy"}};
  const bool stands = is_action ? forecast.seen.orders.action.has_value()
                                : forecast.seen.orders.request.has_value();
  if (stands || state.attempt) return std::nullopt;
  return {{Code::not_held, "the request was cancelled"}};
}

}  // namespace

int follow_node(LinuxMachine& machine, const CommandLine& line,
                const std::optional<RebootRequest>& request) {
  const BootTime give_up = boot_now() + line.wait.value_or(limits::duration);
  Runner& runner = machine.runner();
  // The coordinator gets a moment to take up an order that may end an earlier failure.
  for (std::optional<Verdict> shown; runner.sleep(std::min(give_up, boot_now() + look_period),
                                                  [&] { return runner.terminating(); });) {
    const Forecast forecast = machine.forecast();
    const Verdict& verdict = forecast.verdict;
    if (!shown || shown->state != verdict.state || shown->cause != verdict.cause)
      print_change(line,
                   {host_name(), std::string(name_of(verdict.state)), verdict.cause, verdict.text});
    shown = verdict;
    if (const auto ending = ending_of(forecast, request)) return print_ending(line, *ending);
    if (boot_now() >= give_up)
      throw time_is_up(line, format("the node is {}", name_of(verdict.state)));
  }
  throw Failure(Code::busy, "the wait was ended by a signal, which cancels nothing");
}

int follow_request(Board& board, const CommandLine& line, const FleetRequest& request,
                   const std::vector<PostedRow>& rows) {
  std::optional<Progress> progress(std::in_place, request, rows, boot_now());
  const int code = follow_fleet(line, progress, [&] {
    const rollout::FleetOrders orders = board.orders();
    const rollout::Picture picture = board.picture();
    for (const auto& change : progress->update(orders, picture, wall_now(), boot_now()))
      print_change(line, change);
    return picture.rows.size();
  });
  // If this fails, the next request removes it.
  for (const Unpost& note : removal_of(request)) board.client().answer_to(note);
  return code;
}

int wait_for_node(const CommandLine& line) {
  line.require_good_config();
  LinuxMachine machine(line);
  if (coordinator_of(machine.folder().state()) != Running::service) {
    log(Priority::warning,
        "warning: no coordinator is running as a service, so none can be asked to look");
  } else {
    machine.folder().save(StateDir::look_file, machine.order_stamp());
  }
  return follow_node(machine, line, std::nullopt);
}

int wait_for_fleet(const CommandLine& line) {
  line.require_good_config();
  Board board = board_of(line);
  std::optional<Progress> progress;
  std::vector<rollout::Look> looks;
  return follow_fleet(line, progress, [&] {
    const rollout::FleetOrders orders = board.orders();
    const rollout::Picture picture = board.picture();
    if (!progress) {
      require_known(line.scope, picture);
      if (picture.rows.empty())
        throw Failure(Code::not_held, "no coordinator in the fleet has reported");
      if (const std::string warning = warning_about_looks(picture.rows, line.scope);
          !warning.empty())
        log(Priority::warning, "warning: " + warning);
      looks = looks_for(line.scope, picture, orders);
      progress.emplace(line.scope, looks, boot_now());
    }
    for (const rollout::Look& look : looks) {
      if (serial_for(orders.looks, look.group) < look.serial) board.post(note_of(look));
    }
    for (const auto& change : progress->update(orders, picture, wall_now(), boot_now()))
      print_change(line, change);
    return picture.rows.size();
  });
}

}  // namespace nodelock::reboot
