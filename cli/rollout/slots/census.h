// Whether a group has room for one more node. The locks give the limit, and the rows can only
// tighten it.
#pragma once

#include "cli/rollout/slots/standing.h"
#include "cli/rollout/slots/survey.h"

namespace nodelock::rollout {

/// The node that wants a slot.
struct Seeker {
  std::string handle;
  std::optional<std::string> guest;  ///< its name, if it is a FleetLock node
  std::string owner;
  bool skips_count = false;  ///< it waits only for the holds of other nodes

  bool is(const Row& row) const;
  bool owns(const HoldInfo& hold) const {
    return hold.owner == owner && (!guest || hold.node == guest);
  }
};

/// A node that uses a slot without a hold.
struct DownNode {
  std::string name;
  Micros counts_for{};  ///< Micros::max() until it is back, or a person acts
  Standing standing = Standing::lost;
  bool needs_person = false;
};

struct Room {
  std::string group;
  std::int64_t limit = 1;
  std::vector<HoldInfo> holders;
  std::vector<DownNode> down;

  std::int64_t free() const { return limit - std::ssize(holders) - std::ssize(down); }
  /// Returns whether the nodes that are down fill the group for good.
  bool needs_person() const;
  /// Names the nodes that are down, and the commands that mend that. Returns "" without any.
  std::string about_down_nodes() const;
};

class Census {
 public:
  /// It keeps references to the first three.
  Census(const SlotSettings& settings, const Picture& picture, const Orders& orders, Seeker seeker,
         BootTime now, WallTime wall);

  std::int64_t limit_of(const Group& group) const;
  /// For a node without a slot. `holds` are those that the group's lock has now, and may be newer
  /// than the picture.
  Room before_asking(const Group& group, const std::vector<HoldInfo>& holds) const;
  /// For a node that had its slot before the picture was taken. Of two nodes that race, the one
  /// with the lower token goes on, unless the other may have begun its reboot.
  Room with_slot(const Group& group) const;

 private:
  std::vector<DownNode> down_in(const Group& group) const;
  Micros counts_for(const PostedRow& posted, Standing standing) const;
  bool may_have_begun(const Slot& slot) const;

  const SlotSettings& settings_;
  const Picture& picture_;
  const Orders& orders_;
  Seeker seeker_;
  Micros picture_age_;
  WallTime wall_;
};

}  // namespace nodelock::rollout
