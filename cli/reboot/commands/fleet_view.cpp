#include "cli/reboot/commands/fleet_view.h"

#include <algorithm>
#include <set>

#include "protocol/base/duration.h"
#include "protocol/base/text.h"
#include "protocol/os/system.h"

namespace nodelock::reboot {
namespace {

/// The holds on the groups' locks, by the lock and by their owner and node.
class Slots {
 public:
  void add(const HoldInfo& hold) {
    left_[{hold.name, hold.owner, ""}] = hold.remaining;
    left_[{hold.name, hold.owner, hold.node.value_or("")}] = hold.remaining;
  }

  /// Returns the time until the node's first slot ends, or nullopt if it has no slot.
  std::optional<Millis> left_for(const Row& row) const {
    std::optional<Millis> least;
    for (const std::string& group : row.groups) {
      const auto found =
          left_.find({row.lock + '/' + group, row.owner, row.fleetlock ? *row.node : ""});
      if (found != left_.end()) least = std::min(least.value_or(found->second), found->second);
    }
    return least;
  }

 private:
  std::map<std::tuple<std::string, std::string, std::string>, Millis> left_;
};

bool is_overdue(const Row& row, const Slots& slots) {
  return !row.owner.empty() && !slots.left_for(row);
}

void judge(PostedRow& posted, const Slots& slots) {
  Row& row = posted.row;
  const auto left = slots.left_for(row);
  if (row.cause) row.detail = format("{}: {}", name_of(*row.cause), row.detail);
  const auto lose = [&](std::string_view why) {
    row.detail = format("{}; it was {}{}", why, name_of(row.state),
                        row.detail.empty() ? "" : format(" ({})", row.detail));
    row.state = NodeState::lost;
    row.cause.reset();
  };
  if (row.state == NodeState::rebooting && left) {
    row.detail = format("must be back in {}", format_duration(*left));
  } else if (is_overdue(row, slots) && row.state != NodeState::halted &&
             row.cause != Cause::no_reboot) {
    lose("its hold ended before it came back healthy");
  } else if (posted.silent) {
    lose("it has fallen silent");
  } else if (row.state == NodeState::recovering && left) {
    row.detail = format("must be healthy in {}", format_duration(*left));
  }
  if (row.state == NodeState::lost) row.hook.reset();
  if (row.hook) {
    row.detail += format("{}{} has run for {}", row.detail.empty() ? "" : "; ", *row.hook,
                         format_duration(wall_now() - row.hook_since.value_or(wall_now())));
  }
}

}  // namespace

bool is_meant(const CommandLine& line, const std::vector<std::string>& groups) {
  return !line.in || std::find(groups.begin(), groups.end(), *line.in) != groups.end();
}

std::vector<FleetPause> pauses_meant(Board& board, const CommandLine& line) {
  auto pauses = board.pauses();
  std::erase_if(pauses, [&](const FleetPause& pause) {
    return pause.group && !is_meant(line, {*pause.group});
  });
  return pauses;
}

FleetView::FleetView(Board& board, const CommandLine& line) {
  // A node that has released its slots between the two reads looks overdue. The next look finds
  // its new row, so a row counts as overdue only if it has not changed since the first look.
  std::vector<Row> overdue;
  for (int look = 0;; ++look) {
    rows = board.rows();
    std::erase_if(rows, [&](const PostedRow& each) { return !is_meant(line, each.row.groups); });
    std::set<std::string> locks{line.settings.lock};
    for (const PostedRow& each : rows) locks.insert(each.row.lock);

    Slots slots;
    halts.clear();
    for (const std::string& lock : locks) {
      board.client().each_page(List{lock + '/'}, [&](const HoldPage& page, const Reply&) {
        for (const HoldInfo& hold : page.holds) slots.add(hold);
        std::copy_if(page.halted.begin(), page.halted.end(), std::back_inserter(halts),
                     [&](const HaltInfo& halt) {
                       return is_meant(line, {halt.name.substr(lock.size() + 1)});
                     });
        return true;
      });
    }

    const std::vector<Row> earlier = std::exchange(overdue, {});
    for (const PostedRow& each : rows) {
      if (is_overdue(each.row, slots)) overdue.push_back(each.row);
    }
    if (look < 4 &&
        !std::all_of(
            overdue.begin(), overdue.end(),
            [&](const Row& row) { return std::count(earlier.begin(), earlier.end(), row) > 0; }))
      continue;
    for (PostedRow& each : rows) judge(each, slots);
    return;
  }
}

int FleetView::exit_code() const {
  const auto any = [&](NodeState state) {
    return std::any_of(rows.begin(), rows.end(),
                       [&](const PostedRow& each) { return each.row.state == state; });
  };
  if (!halts.empty() || any(NodeState::halted)) return nodelock::exit_code(Code::halted);
  if (any(NodeState::failed) || any(NodeState::lost)) return nodelock::exit_code(Code::failed);
  const bool all_idle = std::all_of(rows.begin(), rows.end(), [](const PostedRow& each) {
    return each.row.state == NodeState::idle;
  });
  return all_idle ? 0 : nodelock::exit_code(Code::busy);
}

}  // namespace nodelock::reboot
