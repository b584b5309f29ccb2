// `status --all`.
#include "cli/reboot/commands/commands.h"
#include "cli/reboot/commands/fleet.h"
#include "cli/reboot/commands/json.h"
#include "protocol/base/duration.h"
#include "protocol/base/text.h"
#include "protocol/os/system.h"
#include "protocol/program/log.h"

namespace nodelock::reboot {
namespace {

using Counts = std::map<NodeState, std::int64_t>;

/// Only the largest unit, as in "3h".
std::string roughly(Micros span) {
  const std::string text = format_duration(std::chrono::floor<Seconds>(std::max<Micros>(span, 0s)));
  return text.substr(0, text.find_first_of("0123456789", text.find_first_not_of("0123456789")));
}

/// As in "3 nodes: 1 idle, 1 rebooting, 1 deferred". The nodes that still wait come last.
std::string summary_of(const Counts& counts) {
  std::int64_t nodes = 0;
  std::string others;
  std::string waiting;
  for (const auto& [state, count] : counts) {
    nodes += count;
    const bool waits = state == NodeState::ready || state == NodeState::deferred;
    (waits ? waiting : others) += format(", {} {}", count, name_of(state));
  }
  std::string list = others + waiting;
  if (!list.empty()) list.front() = ':';
  return format("{} node{}{}", nodes, nodes == 1 ? "" : "s", list);
}

/// As in "2" or "2 from 2027-01-16T01:00Z": the node's place in its group, and when its turn can
/// come.
std::string turn_of(const TableLine& line) {
  if (!line.place) return "-";
  return std::to_string(*line.place) +
         (line.earliest > wall_now() ? format_utc(*line.earliest, " from %Y-%m-%dT%H:%MZ") : "");
}

std::string table_of(const std::vector<TableLine>& lines) {
  cli::Table table({"NODE", "GROUPS", "STATE", "SINCE", "KERNEL", "TURN", "DETAIL"});
  Counts counts;
  for (const TableLine& line : lines) {
    const rollout::Row& row = line.posted.row;
    table.add({line.node(), joined(row.groups, ","), std::string(name_of(line.state)),
               roughly(wall_now() - line.since), row.kernel.empty() ? "-" : row.kernel,
               turn_of(line), line.detail});
    if (line.standing != rollout::Standing::by_hand) ++counts[line.state];
  }
  return table.text() + summary_of(counts) + '\n';
}

Document document_of(const TableLine& line) {
  const rollout::Row& row = line.posted.row;
  return {
      {"node", line.node()},
      {"groups", row.groups},
      {"state", name_of(line.state)},
      {"cause", word_or_null(line.cause)},
      {"since_unix_ms", unix_ms(line.since)},
      {"kernel", text_or_null(row.kernel)},
      {"detail", text_or_null(line.detail)},
      {"hook", row.hook ? Document{{"path", *row.hook}, {"since_unix_ms", unix_ms(row.hook_since)}}
                        : Document()},
      {"place", line.place ? Document(*line.place) : Document()},
      {"earliest_unix_ms", unix_ms(line.earliest)},
      {"booted_unix_ms", unix_ms(row.booted)},
      {"lock", row.lock},
      {"accepts_requests", row.abilities && row.abilities->accepts_requests}};
}

std::vector<std::string> remarks_on(const FleetTable& table, const rollout::Orders& orders,
                                    const rollout::Scope& scope) {
  std::vector<std::string> remarks;
  for (const Order& pause : pauses_meant(orders, scope, table))
    remarks.push_back(format("for another {}, {}",
                             format_duration(pause.left({.boot = orders.asked_at})),
                             pause.about_pause()));
  for (const HaltInfo& halt : table.halts) remarks.push_back(rollout::about_halt(halt));
  return remarks;
}

}  // namespace

int show_fleet_status(const CommandLine& line) {
  line.require_good_config();
  Board board = board_of(line);
  const rollout::Orders orders = board.orders();
  const rollout::Picture picture = board.picture();
  require_known(line.scope, picture);
  const FleetTable table(picture, orders, line.scope, wall_now());

  std::string text = line.json ? "" : table_of(table.lines);
  for (const TableLine& each : table.lines) text += line.json ? document_of(each).line() : "";
  cli::print(text);
  for (const std::string& remark : remarks_on(table, orders, line.scope))
    log(Priority::info, remark);
  require_nodes(line.scope, picture);
  const auto code = table.code();
  return code ? exit_code(*code) : 0;
}

}  // namespace nodelock::reboot
