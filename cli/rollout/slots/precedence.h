// `after = GROUP` and `last-if`: whether the nodes that go first are through.
#pragma once

#include "cli/rollout/nodes/scope.h"
#include "cli/rollout/slots/census.h"

namespace nodelock::rollout {

/// The node that wants to go.
struct Follower {
  Addressee own;
  std::vector<std::string> after;  ///< it waits for its other groups only because of its last-if
  std::vector<Look> looks;  ///< one for each group that it waits for, ordered after its need arose
  std::vector<std::string> urgent_requests;  ///< their ids, if it goes by `request --now`
};

struct Predecessors {
  std::string obstacle;  ///< empty if there is none
  bool needs_person = false;
  std::string awaited;  ///< the id of the row that the obstacle is about, if there is one
};

Predecessors predecessors_of(const Follower& follower, const Picture& picture, const Orders& orders,
                             WallTime now);

/// Goes by the rows of `picture` alone, which need not be all.
Predecessors predecessors_among(const Follower& follower, const Picture& picture,
                                const Orders& orders, WallTime now);

/// Returns why the settings never let the node `own` go after `group`, if they never do.
std::optional<std::string> why_never_through(const std::string& group, const Addressee& own,
                                             const Picture& picture);

/// Returns what the node still has to do before it is through, as in "is recovering", or "". A node
/// that cannot be asked to look counts by its state alone.
std::string what_remains(const PostedRow& posted, const std::vector<Look>& looks,
                         const Orders& orders);

/// Returns a sentence about the nodes that cannot be asked to look, and one for each excused node.
std::vector<std::string> warnings_about(const Scope& scope, const Picture& picture,
                                        const Orders& orders, WallTime now);

/// Returns the order that makes the nodes of `group` look again.
Look next_look(const std::string& group, const Orders& orders, WallTime now);

}  // namespace nodelock::rollout
