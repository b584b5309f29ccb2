// The API server's Leases, as far as the fleet agent uses them. nodelock-api-check sends the same
// calls to this and to a real server.
#pragma once

#include <deque>
#include <functional>

#include "agent/fleet/kubernetes/api.h"

namespace nodelock::sim {

namespace kube = fleet::kube;

class ApiModel {
 public:
  /// For any query but a watch. There are no Nodes.
  kube::Reply apply(const kube::Query& query);

  /// Returns the events with which a watch begins, or one with 410 if its version is too old.
  std::vector<kube::Reply> first_events(const kube::Follow& watch);

  /// Gets the event of each change.
  std::function<void(const kube::Reply&)> on_change = [](const kube::Reply&) {};

 private:
  kube::Reply store(kube::Lease lease, int status);
  void announce(const kube::Reply& event);
  kube::Reply replace(const kube::Lease& lease);
  kube::Reply remove(const kube::Delete& removal);
  kube::Reply select(const kube::Select& select) const;

  std::map<std::string, kube::Lease> leases_;
  std::int64_t version_ = 0;
  std::deque<kube::Reply> last_events_;  ///< one for each version
};

}  // namespace nodelock::sim
