#pragma once

#include "cli/rollout/nodes/rows.h"
#include "protocol/base/text.h"

namespace nodelock::rollout {

/// The nodes that --all, --in and --node mean.
struct Scope {
  bool all = false;
  std::vector<std::string> groups;
  std::vector<std::string> nodes;

  bool is_given() const { return all || !groups.empty() || !nodes.empty(); }
  bool includes(const std::string& node, const std::vector<std::string>& its_groups) const {
    return all || has(nodes, node) ||
           std::any_of(its_groups.begin(), its_groups.end(),
                       [&](const std::string& group) { return has(groups, group); });
  }
  bool includes(const Row& row) const {
    return includes(*row.node, row.is_unreadable ? groups : row.groups);
  }

  std::string text() const {
    std::vector<std::string> names = groups;
    names.insert(names.end(), nodes.begin(), nodes.end());
    return all ? "the fleet" : joined(names);
  }
};

}  // namespace nodelock::rollout
