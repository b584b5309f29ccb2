// Whether a group has room for one more node. The locks give the limit, and the rows can only
// tighten it.
#pragma once

#include "cli/rollout/slots/survey.h"

namespace nodelock::rollout {

/// Returns whether the row says that its node is out of service, or has fallen silent.
bool is_out(const PostedRow& posted);
/// Returns whether the node's hold has ended before it came back healthy.
bool is_overdue(const PostedRow& posted);
bool is_lost(const PostedRow& posted);
/// Returns whether the node is out or has failed, other than in an attempt that is going well.
bool is_in_trouble(const PostedRow& posted);

/// The node that wants a slot.
struct Seeker {
  std::string handle;
  std::optional<std::string> guest;  ///< its name, if it is a FleetLock node
  std::string owner;
  bool is_down = false;  ///< already, so it waits only for the holds of other nodes

  bool is(const Row& row) const;
  bool owns(const HoldInfo& hold) const {
    return hold.owner == owner && (!guest || hold.node == guest);
  }
};

/// A node that uses a slot without a hold.
struct DownNode {
  std::string name;
  Micros counts_for{};  ///< Micros::max() until it is back, or a person acts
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
         BootTime now);

  std::int64_t limit_of(const Group& group) const;
  /// For a node without a slot. `holds` are those that the group's lock has now, and may be newer
  /// than the picture.
  Room before_asking(const Group& group, const std::vector<HoldInfo>& holds) const;
  /// For a node that had its slot before the picture was taken. Of two nodes that race, the one
  /// with the lower token goes on, unless the other may have begun its reboot.
  Room with_slot(const Group& group) const;

 private:
  std::vector<DownNode> down_in(const Group& group) const;
  Micros counts_for(const PostedRow& posted) const;
  bool may_have_begun(const Slot& slot) const;

  const SlotSettings& settings_;
  const Picture& picture_;
  const Orders& orders_;
  Seeker seeker_;
  Micros picture_age_;
};

}  // namespace nodelock::rollout
