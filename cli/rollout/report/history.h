// What the history keeps, and what it lists.
#pragma once

#include "cli/rollout/slots/census.h"

namespace nodelock::rollout {

/// Numbers `attempt` and adds it, or counts it as a repeat of the last entry. Drops what is too
/// old.
void add_to_history(std::vector<PastAttempt>& history, PastAttempt attempt,
                    std::int64_t least_number);

/// Returns the attempt in which the node was lost, if it was. The node cannot report that itself.
std::optional<NodeAttempt> lost_attempt_of(const PostedRow& posted, WallTime now);

/// Returns an entry if the request has expired before the node saw it.
std::optional<NodeAttempt> expiry_of(const Order& request, const Row& row);

/// Joins the stored attempts with those that no node can report itself. The oldest comes first.
std::vector<NodeAttempt> fleet_history(std::vector<NodeAttempt> stored, const Picture& picture,
                                       const Orders& orders, WallTime now);

}  // namespace nodelock::rollout
