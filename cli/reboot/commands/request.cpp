// `request`, `maintenance` and `cancel`.
#include "cli/reboot/commands/commands.h"
#include "cli/reboot/commands/wait.h"
#include "protocol/base/duration.h"

namespace nodelock::reboot {
namespace {

/// Refuses a request that some of its nodes cannot obey, unless the others are to go without them.
OrderReport report_on(const rollout::Targets& targets, const CommandLine& line) {
  if (!targets.unable.empty() && (!line.partial || targets.nodes.empty())) {
    throw Failure(
        Code::denied,
        format("nothing is requested, since these nodes cannot obey: {}{}", joined(targets.unable),
               targets.nodes.empty() ? "" : "; to order the others, add --partial"));
  }
  if (!targets.unable.empty())
    log(Priority::warning,
        format("warning: these nodes cannot obey, and are left out: {}", joined(targets.unable)));
  OrderReport report{.details = {{"now", line.now},
                                 {"reason", line.reason},
                                 {"nodes", targets.nodes},
                                 {"left_out", targets.too_young},
                                 {"cannot_obey", targets.unable}}};
  if (!targets.too_young.empty())
    report.sentences.push_back(format("{} booted less than {} ago", joined(targets.too_young),
                                      format_duration(*line.older_than)));
  return report;
}

int ask_for_work(const CommandLine& line, Order order) {
  const auto book = book_of(line);
  const rollout::Targets targets = book->targets();
  OrderReport report = report_on(targets, line);
  if (targets.nodes.empty()) {
    report.sentences.emplace_back("nothing is requested");
    return report.print(line);
  }

  Fd change = book->begin_change();
  order.boots = targets.boots;
  const auto [request, changed] = book->give(order);
  book->log(request.work() + rollout::because(line.reason));
  change.reset();

  report.changed = changed;
  report.sentences.push_back(format("{} is requested{}", request.work(),
                                    request.is_of_fleet() ? " of " + joined(targets.nodes) : ""));
  if (request.now && !line.now)
    report.sentences.emplace_back("the --now of the earlier request stands");
  const auto obstacles = line.end ? std::vector<std::string>() : book->obstacles(request);
  for (const std::string& obstacle : obstacles) report.sentences.push_back("but " + obstacle);
  report.details.merge(
      {{"now", request.now}, {"reason", request.reason}, {"obstacles", obstacles}});
  report.print(line);
  return line.wait ? follow_request(*book, line, request) : 0;
}

}  // namespace

int order_request(const CommandLine& line) {
  return ask_for_work(line, {.reason = line.reason, .action = line.action, .now = line.now});
}

int order_maintenance(const CommandLine& line) {
  return ask_for_work(
      line, {.kind = OrderKind::maintenance, .reason = line.reason, .length = line.length});
}

int order_cancel(const CommandLine& line) {
  const auto book = book_of(line, BadConfig::warns);
  OrderReport report;
  std::vector<std::string> all_nodes;
  Fd change = book->begin_change();
  for (const Order& request : book->requests()) {
    if (!line.action.empty() && request.action != line.action) continue;
    const std::vector<std::string> nodes = book->take_back(request);
    if (nodes.empty()) continue;
    all_nodes.insert(all_nodes.end(), nodes.begin(), nodes.end());
    report.record_change(!line.scope.is_given()
                             ? "the request is cancelled"
                             : format("the request of {} for {} is cancelled for {}", request.by,
                                      request.work(), joined(nodes)));
  }
  if (report.changed) book->log(joined(report.sentences, "; "));
  change.reset();

  if (!report.changed) report.sentences.emplace_back("there was no request");
  report.details.set("nodes", all_nodes);
  report.add_late_work(book->work_under_way());
  book->follow_up(OrderKind::cancel, report);
  return report.print(line);
}

}  // namespace nodelock::reboot
