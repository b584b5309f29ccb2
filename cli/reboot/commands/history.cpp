#include <span>

#include "cli/reboot/commands/commands.h"
#include "cli/reboot/commands/fleet_view.h"
#include "cli/reboot/commands/json.h"
#include "cli/reboot/service/state_dir.h"
#include "protocol/base/duration.h"
#include "protocol/base/text.h"

namespace nodelock::reboot {
namespace {

Document document_of(const PastAttempt& attempt) {
  return {{"reason", attempt.reason},
          {"began_unix_ms", unix_ms(attempt.began)},
          {"ended_unix_ms", unix_ms(attempt.ended)},
          {"kernel_before", text_or_null(attempt.kernel_before)},
          {"kernel_after", text_or_null(attempt.kernel_after.value_or(""))},
          {"outcome", name_of(attempt.outcome)},
          {"detail", text_or_null(attempt.detail)}};
}

std::vector<std::string> cells_of(const PastAttempt& attempt) {
  return {format_utc(attempt.began, "%Y-%m-%dT%H:%M:%SZ"),
          format_duration(attempt.ended - attempt.began),
          std::string(name_of(attempt.outcome)),
          attempt.kernel_before.empty() ? "-" : attempt.kernel_before,
          attempt.kernel_after.value_or("-"),
          attempt.reason + (attempt.detail.empty() ? "" : "; ") + attempt.detail};
}

}  // namespace

int show_history(const CommandLine& line) {
  line.require_good_config();
  cli::Table table({"BEGAN", "TOOK", "OUTCOME", "BEFORE", "AFTER", "REASON"});
  std::string lines;
  for (const PastAttempt& attempt : StateDir(line.settings.state_dir).state().history) {
    table.add(cells_of(attempt));
    lines += document_of(attempt).line();
  }
  cli::print(line.json ? lines : table.text());
  return 0;
}

int show_fleet_history(const CommandLine& line) {
  constexpr std::size_t most_shown = 100;
  line.require_good_config();
  auto attempts = board_of(line).attempts();
  std::erase_if(attempts, [&](const NodeAttempt& each) { return !is_meant(line, each.groups); });

  cli::Table table({"NODE", "BEGAN", "TOOK", "OUTCOME", "BEFORE", "AFTER", "REASON"});
  std::string lines;
  for (const NodeAttempt& each : std::span(attempts).last(std::min(attempts.size(), most_shown))) {
    std::vector<std::string> cells = cells_of(each.attempt);
    cells.insert(cells.begin(), *each.node);
    table.add(std::move(cells));
    Document document{{"node", *each.node}, {"groups", each.groups}};
    document.merge(document_of(each.attempt));
    lines += document.line();
  }
  cli::print(line.json ? lines : table.text());
  return 0;
}

}  // namespace nodelock::reboot
