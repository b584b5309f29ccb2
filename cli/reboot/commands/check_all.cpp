// `check --all`: the mistakes that show only when the nodes are seen together.
#include "cli/reboot/commands/commands.h"
#include "cli/reboot/commands/findings.h"
#include "cli/reboot/commands/fleet.h"
#include "cli/rollout/slots/precedence.h"
#include "protocol/base/phrases.h"
#include "protocol/os/system.h"

namespace nodelock::reboot {
namespace {

/// The nodes that give each of several answers to one question.
using NodesByAnswer = std::map<std::string, std::vector<std::string>>;

/// As in "1 on db1, db2 and 3 on db3".
std::string listed(const NodesByAnswer& answers) {
  std::vector<std::string> parts;
  for (const auto& [answer, nodes] : answers)
    parts.push_back(format("{} on {}", answer, joined(nodes)));
  return joined(parts, " and ");
}

void check_groups(const std::vector<PostedRow>& rows, CheckReport& report) {
  std::map<std::string, NodesByAnswer> limits;
  std::map<std::string, NodesByAnswer> spellings;
  for (const PostedRow& posted : rows) {
    const rollout::Row& row = posted.row;
    for (std::size_t i = 0; i < row.groups.size(); ++i) {
      spellings[lower(row.groups[i])][row.groups[i]].push_back(*row.node);
      if (i < row.limits.size()) limits[row.groups[i]][row.limits[i]].push_back(*row.node);
    }
  }
  for (const auto& [group, answers] : limits) {
    if (answers.size() > 1) {
      report.error(
          format("the nodes disagree on the limit of {}: it is {}", group, listed(answers)),
          "give them all the same concurrency or limit");
    }
  }
  for (const auto& [group, answers] : spellings) {
    if (answers.size() > 1) {
      report.error(format("groups differ only in case, and share no slots: {}", listed(answers)),
                   "spell the group the same on every node");
    }
  }
}

void check_nodes(const Picture& picture, const Orders& orders, const CommandLine& line,
                 CheckReport& report) {
  for (const PostedRow& posted : picture.rows) {
    const rollout::Row& row = posted.row;
    if (posted.silent && standing_of(posted, orders, wall_now()) == rollout::Standing::lost) {
      report.error(format("{} is silent, and so uses a slot", *row.node),
                   format("start its coordinator and its fleet agent, or run 'nodelock-reboot "
                          "forget {}'",
                          shell_word(*row.node)));
    }
    for (const std::string& group : row.after) {
      const rollout::Addressee own{*row.node, row.groups,
                                   row.abilities ? row.abilities->handle : ""};
      if (const auto why = rollout::why_never_through(group, own, picture))
        report.error(format("{} goes after {}, but {}", *row.node, group, *why), "");
    }
  }
  if (const auto nodes = std::ssize(picture.rows); nodes < line.expect) {
    report.error(
        format("only {} of the {} nodes that are expected have a row", nodes, *line.expect),
        "see which are missing in 'status --all', and run 'check' on those");
  }
}

void check_quota(const Stats& stats, CheckReport& report) {
  if (!stats.store_bytes || !stats.store_quota_bytes ||
      *stats.store_bytes < *stats.store_quota_bytes / 5 * 4)
    return;
  report.error(format("etcd has used {}% of its quota, and refuses every change once it is full",
                      *stats.store_bytes * 100 / *stats.store_quota_bytes),
               "compact and defragment it, and turn its auto-compaction on");
}

}  // namespace

int check_fleet(const CommandLine& line) {
  line.require_good_config();
  Board board = board_of(line);
  CheckReport report;
  const Stats stats = board.client().ask(GetStats{});
  check_quota(stats, report);
  report.add_warnings_of(stats);
  const rollout::Picture picture = board.picture();
  if (picture.rows.empty() && !report.has_error()) {
    if (stats.store_warnings && !stats.store_warnings->empty()) report.print(line.json);
    throw Failure(Code::not_held, "no coordinator in the fleet has reported");
  }
  check_groups(picture.rows, report);
  check_nodes(picture, board.orders(), line, report);
  for (const HaltInfo& halt : FleetTable(picture, {}, line.scope, wall_now()).halts)
    report.error(rollout::about_halt(halt), "");
  return report.print(line.json);
}

}  // namespace nodelock::reboot
