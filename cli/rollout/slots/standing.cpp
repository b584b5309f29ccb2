#include "cli/rollout/slots/standing.h"

#include "protocol/base/phrases.h"

namespace nodelock::rollout {
namespace {

Standing without_excuse(const PostedRow& posted, WallTime now) {
  const Row& row = posted.row;
  const auto until = row.absence ? row.absence->maintenance_until : std::nullopt;
  if (until && (now < *until || posted.hold_left)) return Standing::maintenance;
  if (row.is_unreadable || is_overdue(posted)) return Standing::lost;
  if (row.down == Cause::stopped) return Standing::down;
  // A node may be silent for as long as it has its hold.
  if (posted.silent && !posted.hold_left) return Standing::lost;
  if (row.absence || !row.owner.empty()) return Standing::at_work;
  return row.down || row.cause == Cause::health ? Standing::down : Standing::in_service;
}

}  // namespace

Standing standing_of(const PostedRow& posted, const Orders& orders, WallTime now) {
  const Standing standing = without_excuse(posted, now);
  const bool is_well = standing == Standing::in_service && posted.row.is_well();
  return !is_well && orders.excuse_of(posted) != nullptr ? Standing::excused : standing;
}

bool is_overdue(const PostedRow& posted) {
  const Row& row = posted.row;
  return !row.owner.empty() && !posted.hold_left && row.state != NodeState::halted &&
         row.cause != Cause::no_reboot;
}

std::string advice_about(const std::string& node) {
  return format("to go on without it, run 'nodelock-reboot excuse {} 1d'", shell_word(node));
}

}  // namespace nodelock::rollout
