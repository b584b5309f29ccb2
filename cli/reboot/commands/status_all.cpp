// `status --all`.
#include "cli/reboot/commands/commands.h"
#include "cli/reboot/commands/fleet_view.h"
#include "cli/reboot/commands/json.h"
#include "protocol/base/duration.h"
#include "protocol/base/phrases.h"
#include "protocol/base/text.h"
#include "protocol/os/system.h"
#include "protocol/program/log.h"

namespace nodelock::reboot {
namespace {

using Counts = std::map<NodeState, std::int64_t>;

WallTime since_of(const PostedRow& posted) {
  return posted.row.since.value_or(wall_now() - posted.age);
}

/// Only the largest unit, as in "3h".
std::string roughly(Micros span) {
  const std::string text = format_duration(std::chrono::floor<Seconds>(std::max<Micros>(span, 0s)));
  return text.substr(0, text.find_first_of("0123456789", text.find_first_not_of("0123456789")));
}

/// As in "3 nodes: 1 idle, 1 rebooting, 1 deferred". The nodes that still wait come last.
std::string summary_of(std::size_t nodes, const Counts& counts) {
  std::string others;
  std::string waiting;
  for (const auto& [state, count] : counts) {
    const bool waits = state == NodeState::ready || state == NodeState::deferred;
    (waits ? waiting : others) += format(", {} {}", count, name_of(state));
  }
  std::string list = others + waiting;
  if (!list.empty()) list.front() = ':';
  return format("{} node{}{}", nodes, nodes == 1 ? "" : "s", list);
}

std::string table_of(const std::vector<PostedRow>& rows) {
  cli::Table table({"NODE", "GROUPS", "STATE", "SINCE", "KERNEL", "DETAIL"});
  Counts counts;
  for (const PostedRow& posted : rows) {
    const Row& row = posted.row;
    std::string groups;
    for (const std::string& group : row.groups) groups += (groups.empty() ? "" : ",") + group;
    table.add({*row.node, groups, std::string(name_of(row.state)),
               roughly(wall_now() - since_of(posted)), row.kernel.empty() ? "-" : row.kernel,
               row.detail});
    ++counts[row.state];
  }
  return table.text() + summary_of(rows.size(), counts) + '\n';
}

Document document_of(const PostedRow& posted) {
  const Row& row = posted.row;
  return {
      {"node", *row.node},
      {"groups", row.groups},
      {"state", name_of(row.state)},
      {"cause", word_or_null(row.cause)},
      {"since_unix_ms", unix_ms(since_of(posted))},
      {"kernel", text_or_null(row.kernel)},
      {"detail", text_or_null(row.detail)},
      {"hook", row.hook ? Document{{"path", *row.hook}, {"since_unix_ms", unix_ms(row.hook_since)}}
                        : Document()}};
}

}  // namespace

int show_fleet_status(const CommandLine& line) {
  line.require_good_config();
  Board board = board_of(line);
  const FleetView view(board, line);

  std::vector<std::string> remarks;
  for (const FleetPause& pause : pauses_meant(board, line))
    remarks.push_back(format("for another {}, {}", format_duration(pause.remaining), pause.text()));
  for (const HaltInfo& halt : view.halts) {
    remarks.push_back(
        format("{} is halted: the hold of {} {}; when it is safe to go on, run: nodelock-reboot "
               "resume --all",
               halt.name, halt.node.value_or(halt.owner), past_tense(halt.cause)));
  }
  if (view.rows.empty())
    remarks.push_back(format("no coordinator in {} has reported", line.in.value_or("the fleet")));

  std::string text = line.json ? "" : table_of(view.rows);
  for (const PostedRow& posted : view.rows) text += line.json ? document_of(posted).line() : "";
  cli::print(text);
  for (const std::string& remark : remarks) log(Priority::info, remark);
  return view.exit_code();
}

}  // namespace nodelock::reboot
