// `pause` and `unpause`.
#include "cli/reboot/commands/commands.h"
#include "cli/reboot/commands/order_book.h"
#include "protocol/base/duration.h"
#include "protocol/os/system.h"

namespace nodelock::reboot {

using rollout::because;

int order_pause(const CommandLine& line) {
  const auto book = book_of(line, BadConfig::warns);
  OrderReport report;
  Fd change = book->begin_change();
  for (const Order& wanted :
       book->addressed({.kind = OrderKind::pause, .reason = line.reason, .length = line.length})) {
    const auto [pause, changed] = book->give(wanted);
    const Micros left = changed ? pause.length : pause.left({wall_now(), boot_now(), boot_id()});
    const WallTime until = wall_now() + left;
    report.changed = report.changed || changed;
    report.sentences.push_back(
        pause.is_of_fleet()
            ? format("for another {}, {}", format_duration(left), pause.about_pause())
            : format("reboots are paused until {}", line.settings.calendar.show(until)));
    if (!changed)
      report.sentences.emplace_back(
          "the earlier, longer pause stands; to shorten it, unpause first");
    report.details = {
        {"until_unix_ms", unix_ms(until)}, {"reason", pause.reason}, {"by", pause.by}};
  }
  book->log(format("for {}{}", format_duration(line.length), because(line.reason)));
  change.reset();
  report.add_late_work(book->work_under_way());
  return report.print(line);
}

int order_unpause(const CommandLine& line) {
  const auto book = book_of(line);
  const rollout::Scope& scope = line.scope;
  OrderReport report;
  std::vector<std::string> ended;
  const Fd change = book->begin_change();
  const Orders orders = book->orders();
  for (const Order& pause : orders.of(OrderKind::pause)) {
    const bool is_meant = !scope.is_given() || scope.all ||
                          (pause.group && has(scope.groups, *pause.group)) ||
                          (pause.node && has(scope.nodes, *pause.node));
    if (pause.place.empty()) {
      report.sentences.push_back(
          format("{}; that stands until the hold ends", pause.about_pause()));
    } else if (is_meant && !book->take_back(pause).empty()) {
      ended.push_back(format("the pause of {} by {}", pause.subject(), pause.by));
      report.record_change(!scope.is_given()
                               ? "the pause is over"
                               : format("the pause of {} is over; it was given by {}{}",
                                        pause.subject(), pause.by, because(pause.reason)));
    } else if (!is_meant && !pause.group && !pause.node) {
      report.sentences.push_back(
          format("{}; that stands until 'nodelock-reboot unpause --all'", pause.about_pause()));
    }
  }
  if (report.changed) book->log(joined(ended, "; "));
  if (report.sentences.empty()) report.sentences.emplace_back("there was no pause");
  return report.print(line);
}

}  // namespace nodelock::reboot
