#include "cli/rollout/slots/seniority.h"

#include "protocol/base/text.h"

namespace nodelock::rollout {
namespace {

/// Returns the locks that are full, other than through the nodes that also hold `lock`.
std::set<std::string> full_locks_beside(const std::string& lock, const Picture& picture) {
  std::set<std::optional<std::string>> holders;
  for (const Slot& slot : picture.slots) {
    if (slot.hold.name == lock) holders.insert(slot.hold.node);
  }
  std::map<std::string, std::int64_t> counts;
  std::set<std::string> full;
  for (const Slot& slot : picture.slots) {
    if (!holders.contains(slot.hold.node) &&
        ++counts[slot.hold.name] >= slot.hold.slots.value_or(1))
      full.insert(slot.hold.name);
  }
  return full;
}

}  // namespace

std::vector<Contender> seniors_of(const Contender& own, const std::string& lock,
                                  const Picture& picture, const std::set<std::string>& served,
                                  WallTime now) {
  constexpr Micros clock_slack = 2s;
  const std::set<std::string> full = full_locks_beside(lock, picture);
  std::vector<Contender> seniors;
  for (const PostedRow& posted : picture.rows) {
    const Row& row = posted.row;
    const bool waits =
        row.abilities && row.needed_since && row.turn_at && *row.turn_at <= now + clock_slack;
    if (!waits || row.down || posted.silent || !posted.held.empty() || served.contains(*row.node))
      continue;
    Contender other{*row.needed_since, *row.node, row.abilities->handle};
    if (other.handle == own.handle || other > own) continue;

    bool is_rival = false;
    bool is_held_up = false;
    for (const std::string& group : row.groups) {
      is_rival = is_rival || row.lock_of(group) == lock;
      is_held_up = is_held_up || full.contains(row.lock_of(group));
    }
    if (is_rival && !is_held_up) seniors.push_back(std::move(other));
  }
  std::sort(seniors.begin(), seniors.end());
  return seniors;
}

Millis time_to_yield(std::int64_t seniors, std::int64_t free_slots) {
  constexpr std::array<Millis, 4> by_rank{5s, 6500ms, 8s, 8500ms};
  if (seniors < free_slots) return 0ms;
  return by_rank.at(std::min(seniors - free_slots, std::ssize(by_rank) - 1));
}

Millis row_period(std::int64_t seniors, const Room& room) {
  // Only new rows can show that a node is back.
  return std::min<Millis>(least_row_period * (1 + seniors / room.limit),
                          room.down.empty() ? 60min : 10min);
}

}  // namespace nodelock::rollout
