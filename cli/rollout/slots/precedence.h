// `after = GROUP`: whether the nodes that go first are through.
#pragma once

#include "cli/rollout/nodes/scope.h"
#include "cli/rollout/slots/census.h"

namespace nodelock::rollout {

struct Predecessors {
  std::string obstacle;  ///< empty if there is none
  bool needs_person = false;
  std::int64_t pending = 0;
};

/// `looks` has an entry for each group that goes first, which was ordered after the need arose.
Predecessors predecessors_of(const Addressee& own, const std::vector<Look>& looks,
                             const Picture& picture, const Orders& orders);

/// Returns why the settings never let the node `own` go after `group`, if they never do.
std::optional<std::string> why_never_through(const std::string& group, const Addressee& own,
                                             const Picture& picture);

/// Returns what the node still has to do before it is through, as in "is recovering", or "". A node
/// that cannot be asked to look counts by its state alone.
std::string what_remains(const PostedRow& posted, const std::vector<Look>& looks,
                         const Orders& orders);

/// Returns a warning that names those of the `rows` whose nodes cannot be asked to look, or "".
std::string warning_about_looks(const std::vector<PostedRow>& rows, const Scope& scope);

/// Returns the order that makes the nodes of `group` look again.
Look next_look(const std::string& group, const Orders& orders, WallTime now);

}  // namespace nodelock::rollout
