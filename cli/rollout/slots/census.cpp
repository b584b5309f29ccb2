#include "cli/rollout/slots/census.h"

#include "protocol/base/phrases.h"
#include "protocol/base/text.h"

namespace nodelock::rollout {

bool Seeker::is(const Row& row) const {
  if (guest) return row.fleetlock && row.node == guest;
  if (row.abilities && row.abilities->handle == handle) return true;
  return !owner.empty() && (row.owner == owner || (row.absence && row.absence->owner == owner));
}

bool Room::needs_person() const {
  return std::ranges::count(down, true, &DownNode::needs_person) >= limit;
}

std::string Room::about_down_nodes() const {
  constexpr std::size_t most_named = 3;
  if (down.empty()) return "";
  std::vector<std::string> names;
  for (std::size_t i = 0; i < std::min(down.size(), most_named); ++i) names.push_back(down[i].name);
  const bool is_planned =
      std::ranges::count(down, Standing::maintenance, &DownNode::standing) == std::ssize(down);
  return format("{}{} {} down{}, which counts against the limit of {} in {}{}", joined(names),
                down.size() > most_named ? " and more" : "", down.size() == 1 ? "is" : "are",
                is_planned ? " for maintenance" : "", limit, group,
                is_planned ? "" : "; " + advice_about(names.front()));
}

Census::Census(const SlotSettings& settings, const Picture& picture, const Orders& orders,
               Seeker seeker, BootTime now, WallTime wall)
    : settings_(settings),
      picture_(picture),
      orders_(orders),
      seeker_(std::move(seeker)),
      picture_age_(now - picture.asked_at),
      wall_(wall) {}

std::int64_t Census::limit_of(const Group& group) const {
  const auto others =
      std::count_if(picture_.rows.begin(), picture_.rows.end(), [&](const PostedRow& posted) {
        return posted.can_fall_silent && posted.row.lock == settings_.lock &&
               has(posted.row.groups, group.name) && !seeker_.is(posted.row);
      });
  return group.limit_among(others + 1);
}

Micros Census::counts_for(const PostedRow& posted, Standing standing) const {
  const Row& row = posted.row;
  if (settings_.on_expiry != OnLoss::free || standing == Standing::maintenance ||
      (row.is_unreadable && !posted.silent))
    return Micros::max();
  if (!row.owner.empty() || (row.absence && !row.absence->slots.empty()))
    return posted.hold_left.value_or(0ms) - picture_age_;
  const auto since = row.absence ? row.absence->since : row.down_since;
  return settings_.lock_ttl - (since ? wall_ - *since : posted.silent_for + picture_age_);
}

std::vector<DownNode> Census::down_in(const Group& group) const {
  std::vector<DownNode> down;
  if (seeker_.skips_count) return down;
  const std::string lock = settings_.lock_of(group.name);
  for (const PostedRow& posted : picture_.rows) {
    const Row& row = posted.row;
    const bool is_member = row.is_unreadable ||
                           (row.lock == settings_.lock && has(row.groups, group.name)) ||
                           (row.absence && has(row.absence->slots, lock));
    if (!is_member || seeker_.is(row) || has(posted.held, lock)) continue;
    const Standing standing = standing_of(posted, orders_, wall_);
    if (standing == Standing::in_service || standing == Standing::excused) continue;
    const Micros span = counts_for(posted, standing);
    const bool is_stuck = standing == Standing::lost ||
                          (standing == Standing::at_work && row.state == NodeState::failed);
    if (span > 0s) down.push_back({*row.node, span, standing, is_stuck && span == Micros::max()});
  }
  return down;
}

Room Census::before_asking(const Group& group, const std::vector<HoldInfo>& holds) const {
  Room room{group.name, limit_of(group), holds, down_in(group)};
  if (!holds.empty()) room.limit = std::min(room.limit, holds.front().slots.value_or(1));
  std::erase_if(room.down, [&](const DownNode& node) {
    return std::any_of(holds.begin(), holds.end(),
                       [&](const HoldInfo& hold) { return hold.node == node.name; });
  });
  return room;
}

/// A coordinator says so in its row, and only then counts the others for the last time. Of
/// any other holder, nothing is known.
bool Census::may_have_begun(const Slot& slot) const {
  if (slot.hold.releasing) return true;
  if (!slot.row) return slot.hold.owner != fleetlock_owner;
  const Row& row = picture_.rows[*slot.row].row;
  return !row.owner.empty() || row.is_unreadable || row.state == NodeState::recovering ||
         row.state == NodeState::failed;
}

Room Census::with_slot(const Group& group) const {
  Room room{group.name, limit_of(group), {}, down_in(group)};
  bool is_behind = false;
  for (const Slot& slot : picture_.slots) {  // in the order of their tokens
    if (slot.hold.name != settings_.lock_of(group.name)) continue;
    if (seeker_.owns(slot.hold)) {
      is_behind = true;
    } else if (!is_behind || (!seeker_.skips_count && may_have_begun(slot))) {
      room.holders.push_back(slot.hold);
    }
  }
  return room;
}

}  // namespace nodelock::rollout
