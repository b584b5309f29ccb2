// The roll-out as an admin sees it.
#pragma once

#include "cli/rollout/nodes/scope.h"
#include "cli/rollout/slots/census.h"

namespace nodelock::rollout {

struct TableLine {
  PostedRow posted;  ///< as the node has said it; made up for a holder that has no row
  NodeState state = NodeState::idle;
  std::optional<Cause> cause;
  std::string detail;
  WallTime since;
  Standing standing = Standing::in_service;
  // For a node that waits for its turn.
  std::optional<std::int64_t> place;  ///< in its first group
  std::optional<WallTime> earliest;

  const std::string& node() const { return *posted.row.node; }
};

struct FleetTable {
  FleetTable(const Picture& picture, const Orders& orders, const Scope& scope, WallTime now);

  /// Returns the exit code of `status`, or nullopt for 0.
  std::optional<Code> code() const;

  std::vector<TableLine> lines;
  std::vector<HaltInfo>
      halts;  ///< of the groups that are meant, or that have a node which is meant
};

/// Returns whether `lock` is that of `group`, under any coordinator's lock.
bool is_lock_of(const std::string& lock, const std::string& group, const Picture& picture);

/// Says why a lock is halted, and how to go on.
std::string about_halt(const HaltInfo& halt);

/// Throws Failure(not_held) if `scope` names a group or a node of which nothing is known.
void require_known(const Scope& scope, const Picture& picture);
/// Also throws if nothing at all is known.
void require_nodes(const Scope& scope, const Picture& picture);

}  // namespace nodelock::rollout
