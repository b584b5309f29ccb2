// The API server's Leases, as far as the fleet agent uses them. nodelock-api-check sends the same
// calls to this and to a real server.
#pragma once

#include <functional>

#include "agent/fleet/kubernetes/api.h"

namespace nodelock::sim {

namespace kube = fleet::kube;

class ApiModel {
 public:
  /// For any query but a watch. There are no Nodes.
  kube::Reply apply(const kube::Query& query);

  /// Gets the event of each change.
  std::function<void(const kube::Reply&)> on_change = [](const kube::Reply&) {};

 private:
  kube::Reply store(kube::Lease lease, int status);
  kube::Reply replace(const kube::Lease& lease);
  kube::Reply remove(const kube::Delete& removal);
  kube::Reply select(const kube::Select& select) const;

  std::map<std::string, kube::Lease> leases_;
  std::int64_t version_ = 0;
};

}  // namespace nodelock::sim
