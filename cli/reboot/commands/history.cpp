// `history`, for this node or for the fleet.
#include "cli/rollout/report/history.h"

#include "cli/reboot/commands/commands.h"
#include "cli/reboot/commands/fleet.h"
#include "cli/reboot/commands/json.h"
#include "cli/reboot/service/state_dir.h"
#include "protocol/base/duration.h"
#include "protocol/os/system.h"
#include "protocol/program/log.h"

namespace nodelock::reboot {
namespace {

using rollout::LoggedOrder;
using rollout::NodeAttempt;

constexpr const char* history_time = "%Y-%m-%dT%H:%M:%SZ";

/// Keeps the period of --since, or else the last 100.
template <class Entry, class TimeOf>
void keep_listed(std::vector<Entry>& entries, const CommandLine& line, TimeOf time_of) {
  constexpr std::ptrdiff_t most_shown = 100;
  if (line.since) {
    std::erase_if(entries,
                  [&](const Entry& entry) { return time_of(entry) < wall_now() - *line.since; });
  } else {
    entries.erase(entries.begin(), entries.end() - std::min(std::ssize(entries), most_shown));
  }
}

Document document_of(const PastAttempt& attempt) {
  return {{"reason", attempt.reason},
          {"began_unix_ms", unix_ms(attempt.began)},
          {"ended_unix_ms", unix_ms(attempt.ended)},
          {"kernel_before", text_or_null(attempt.kernel_before)},
          {"kernel_after", text_or_null(attempt.kernel_after.value_or(""))},
          {"outcome", name_of(attempt.outcome)},
          {"detail", text_or_null(attempt.detail)},
          {"by", text_or_null(attempt.by)},
          {"action", text_or_null(attempt.action)},
          {"out_of_service_ms",
           attempt.out_of_service ? Document(attempt.out_of_service->count()) : Document()},
          {"count", attempt.count}};
}

std::vector<std::string> cells_of(const PastAttempt& attempt) {
  std::vector<std::string> remarks{attempt.reason};
  if (!attempt.action.empty()) remarks.push_back("action " + attempt.action);
  if (!attempt.by.empty()) remarks.push_back("asked by " + attempt.by);
  if (!attempt.detail.empty()) remarks.push_back(attempt.detail);
  std::erase(remarks, "");
  return {format_utc(attempt.began, history_time),
          format_duration(attempt.ended - attempt.began),
          format("{}{}", name_of(attempt.outcome),
                 attempt.count > 1 ? format(" x{}", attempt.count) : ""),
          attempt.kernel_before.empty() ? "-" : attempt.kernel_before,
          attempt.kernel_after.value_or("-"),
          attempt.out_of_service ? format_duration(*attempt.out_of_service) : "-",
          joined(remarks, "; ")};
}

int print_attempts(const CommandLine& line, std::vector<NodeAttempt> attempts) {
  keep_listed(attempts, line, [](const NodeAttempt& each) { return each.attempt.ended; });
  std::vector<std::string> heading{"BEGAN", "TOOK", "OUTCOME", "BEFORE", "AFTER", "DOWN", "REASON"};
  if (line.scope.is_given()) heading.insert(heading.begin(), "NODE");
  cli::Table table(heading);
  std::string lines;
  for (const NodeAttempt& each : attempts) {
    std::vector<std::string> cells = cells_of(each.attempt);
    Document document;
    if (each.node) {
      cells.insert(cells.begin(), *each.node);
      document = {{"node", *each.node}, {"groups", each.groups}};
    }
    table.add(std::move(cells));
    document.merge(document_of(each.attempt));
    lines += document.line();
  }
  cli::print(line.json ? lines : table.text());
  return 0;
}

int print_orders(const CommandLine& line, std::vector<LoggedOrder> orders) {
  std::stable_sort(orders.begin(), orders.end(),
                   [](const auto& a, const auto& b) { return a.at < b.at; });
  keep_listed(orders, line, [](const LoggedOrder& order) { return order.at; });
  cli::Table table({"AT", "ORDER", "FOR", "BY", "DETAIL"});
  std::string lines;
  for (const LoggedOrder& order : orders) {
    table.add(
        {format_utc(order.at, history_time), order.verb, order.subject, order.by, order.detail});
    lines += Document{{"at_unix_ms", unix_ms(order.at)},
                      {"order", order.verb},
                      {"for", order.subject},
                      {"by", order.by},
                      {"detail", text_or_null(order.detail)}}
                 .line();
  }
  cli::print(line.json ? lines : table.text());
  return 0;
}

/// The node's agent keeps the halts of its lock.
void add_own_halts(std::vector<LoggedOrder>& orders, const Settings& settings) {
  try {
    Client agent(settings.socket, settings.agent_timeout);
    agent.each_page(History{.name = settings.lock}, [&](const EventPage& page, const Reply&) {
      for (const Event& event : page.events) {
        if (event.kind == EventKind::halted)
          orders.push_back({event.at, "halt", event.name, event.reason, event.owner});
      }
      return true;
    });
  } catch (const Failure& failure) {
    log(Priority::warning, format("warning: the halts are left out: {}", failure.what()));
  }
}

/// Returns whether an order was about the whole fleet, or about a group or a node of `table`.
bool concerns(const LoggedOrder& order, const rollout::Scope& scope, const FleetTable& table,
              const Picture& picture) {
  if (scope.all || order.subject == rollout::Scope{.all = true}.text()) return true;
  std::vector<std::string> names = scope.groups;
  names.insert(names.end(), scope.nodes.begin(), scope.nodes.end());
  for (const TableLine& line : table.lines) {
    names.push_back(line.node());
    if (has(scope.nodes, line.node()))
      names.insert(names.end(), line.posted.row.groups.begin(), line.posted.row.groups.end());
  }
  const auto subjects = split(order.subject, ", ");
  return std::any_of(names.begin(), names.end(), [&](const std::string& name) {
    return has(subjects, name) || is_lock_of(order.subject, name, picture);
  });
}

std::vector<NodeAttempt> attempts_of(const CommandLine& line) {
  std::vector<NodeAttempt> attempts;
  if (!line.scope.is_given()) {
    for (const PastAttempt& attempt : StateDir(line.settings.state_dir).state().attempts.history)
      attempts.push_back({.attempt = attempt});
    return attempts;
  }
  Board board = board_of(line);
  attempts = fleet_history(board.attempts(), board.picture(), board.orders(), wall_now());
  std::erase_if(attempts, [&](const NodeAttempt& each) {
    return !line.scope.includes(*each.node, each.groups);
  });
  return attempts;
}

std::vector<LoggedOrder> orders_of(const CommandLine& line) {
  if (!line.scope.is_given()) {
    std::vector<LoggedOrder> orders = StateDir(line.settings.state_dir).logged_orders();
    add_own_halts(orders, line.settings);
    return orders;
  }
  Board board = board_of(line);
  const rollout::Picture picture = board.picture();
  std::vector<LoggedOrder> orders = board.logged_orders();
  for (const HaltInfo& halt : picture.halts) {
    const auto is_same = [&](const LoggedOrder& order) {
      return order.subject == halt.name && std::chrono::abs(order.at - halt.at) < 1s;
    };
    if (std::ranges::none_of(orders, is_same)) orders.push_back(rollout::logged(halt));
  }
  const FleetTable table(picture, {}, line.scope, wall_now());
  std::erase_if(orders, [&](const LoggedOrder& order) {
    return !concerns(order, line.scope, table, picture);
  });
  return orders;
}

}  // namespace

int show_history(const CommandLine& line) {
  line.require_good_config();
  return line.orders ? print_orders(line, orders_of(line))
                     : print_attempts(line, attempts_of(line));
}

}  // namespace nodelock::reboot
