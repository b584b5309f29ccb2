// `resume`.
#include "cli/reboot/commands/commands.h"
#include "cli/reboot/commands/order_book.h"

namespace nodelock::reboot {

int order_resume(const CommandLine& line) {
  const auto book = book_of(line);
  OrderReport report;
  // An agent whose role allows no order must not end the halts either.
  book->begin_change();
  const std::vector<std::string> resumed = book->end_halts(report);
  for (const std::string& lock : resumed) report.record_change(format("{} is resumed", lock));
  report.details.set("resumed", resumed);

  // The order wakes the coordinators, so it comes after the locks have been resumed.
  Fd change = book->begin_change();
  for (const Order& order : book->addressed({.kind = OrderKind::resume})) book->give(order);
  book->log(joined(report.sentences, "; "));
  change.reset();
  book->follow_up(OrderKind::resume, report);
  if (report.sentences.empty())
    report.sentences.emplace_back("nothing had failed, and nothing was halted");
  return report.print(line);
}

}  // namespace nodelock::reboot
