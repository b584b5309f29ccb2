// What the history keeps, and what it lists.
#pragma once

#include "cli/rollout/slots/census.h"

namespace nodelock::rollout {

/// Numbers `attempt` and adds it, or counts it as a repeat of the last entry. Drops what is too
/// old.
void add_to_history(std::vector<PastAttempt>& history, PastAttempt attempt);

/// Returns the attempt in which the node was lost, if it was. The node cannot report that itself.
std::optional<NodeAttempt> lost_attempt_of(const PostedRow& posted, WallTime now);

/// Joins the stored attempts with those of the nodes that are lost now. The oldest comes first.
std::vector<NodeAttempt> fleet_history(std::vector<NodeAttempt> stored, const Picture& picture,
                                       WallTime now);

}  // namespace nodelock::rollout
