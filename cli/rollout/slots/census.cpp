#include "cli/rollout/slots/census.h"

#include "protocol/base/phrases.h"
#include "protocol/base/text.h"

namespace nodelock::rollout {
namespace {

bool has_had_a_hold(const Row& row) {
  return row.absence || !row.owner.empty() || row.cause == Cause::health;
}

}  // namespace

bool is_out(const PostedRow& posted) {
  return posted.silent || posted.row.is_unreadable || has_had_a_hold(posted.row);
}

bool is_overdue(const PostedRow& posted) {
  const Row& row = posted.row;
  return !row.owner.empty() && !posted.hold_left && row.state != NodeState::halted &&
         row.cause != Cause::no_reboot;
}

bool is_lost(const PostedRow& posted) {
  // A node may be silent for as long as it has its hold.
  return is_overdue(posted) || (posted.silent && !posted.hold_left) ||
         posted.row.state == NodeState::lost;
}

bool is_in_trouble(const PostedRow& posted) {
  return is_lost(posted) || posted.row.state == NodeState::failed ||
         (is_out(posted) && !posted.hold_left);
}

bool Seeker::is(const Row& row) const {
  if (guest) return row.fleetlock && row.node == guest;
  if (row.abilities && row.abilities->handle == handle) return true;
  return !owner.empty() && (row.owner == owner || (row.absence && row.absence->owner == owner));
}

bool Room::needs_person() const {
  return std::count_if(down.begin(), down.end(), [](const DownNode& node) {
           return node.counts_for == Micros::max();
         }) >= limit;
}

std::string Room::about_down_nodes() const {
  constexpr std::size_t most_named = 3;
  if (down.empty()) return "";
  std::vector<std::string> names;
  for (std::size_t i = 0; i < std::min(down.size(), most_named); ++i) names.push_back(down[i].name);
  const bool one = down.size() == 1;
  return format(
      "{}{} {} down, which counts against the limit of {} in {}; bring {} back, or go on without "
      "{} by "
      "'nodelock-reboot forget {}' or 'nodelock-reboot resume --all'",
      joined(names), down.size() > most_named ? " and more" : "", one ? "is" : "are", limit, group,
      one ? "it" : "them", one ? "it" : "them", shell_word(names.front()));
}

Census::Census(const SlotSettings& settings, const Picture& picture, const Orders& orders,
               Seeker seeker, BootTime now)
    : settings_(settings),
      picture_(picture),
      orders_(orders),
      seeker_(std::move(seeker)),
      picture_age_(now - picture.asked_at) {}

std::int64_t Census::limit_of(const Group& group) const {
  const auto others =
      std::count_if(picture_.rows.begin(), picture_.rows.end(), [&](const PostedRow& posted) {
        return posted.row.lock == settings_.lock && has(posted.row.groups, group.name) &&
               !seeker_.is(posted.row);
      });
  return group.limit_among(others + 1);
}

Micros Census::counts_for(const PostedRow& posted) const {
  if (settings_.on_expiry != OnLoss::free || (posted.row.is_unreadable && !posted.silent))
    return Micros::max();
  if (has_had_a_hold(posted.row)) return posted.hold_left.value_or(0ms) - picture_age_;
  return settings_.lock_ttl - posted.silent_for - picture_age_;
}

std::vector<DownNode> Census::down_in(const Group& group) const {
  std::vector<DownNode> down;
  if (seeker_.is_down) return down;
  const std::string lock = settings_.lock_of(group.name);
  for (const PostedRow& posted : picture_.rows) {
    const Row& row = posted.row;
    if (!is_out(posted) || seeker_.is(row) || has(posted.held, lock)) continue;
    const bool is_member = row.is_unreadable ||
                           (row.lock == settings_.lock && has(row.groups, group.name)) ||
                           (row.absence && has(row.absence->slots, lock));
    if (is_member && counts_for(posted) > 0s && !orders_.is_excused(posted))
      down.push_back({*row.node, counts_for(posted)});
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
    } else if (!is_behind || (!seeker_.is_down && may_have_begun(slot))) {
      room.holders.push_back(slot.hold);
    }
  }
  return room;
}

}  // namespace nodelock::rollout
