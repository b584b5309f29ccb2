// The orders that ask this node for work: which it has seen, and what has come of them.
//
// A node keeps a request of the fleet until it is done or cancelled, whatever becomes of the order.
#pragma once

#include "cli/reboot/inputs/situation.h"

namespace nodelock::reboot {

/// An order that must not be carried out again.
struct FinishedRequest {
  std::string id;
  bool failed = false;
  bool proven = false;  ///< the node has been healthy since
  bool cancelled = false;

  bool operator==(const FinishedRequest&) const = default;
};

/// An order as the node has kept it. It is for the node with `handle`, and not for a clone.
struct KeptOrder {
  Order order;
  std::string handle;  ///< empty if it was given on the node itself

  bool operator==(const KeptOrder& other) const { return order.id == other.order.id; }
};

struct Requests {
  std::vector<KeptOrder> kept;
  std::optional<KeptOrder> maintenance;  ///< until it is ended, also past its deadline
  std::vector<FinishedRequest> finished;

  /// Returns the requests that the node still has to carry out.
  std::vector<Order> open(const Situation& at) const;
  bool has_finished(const std::string& id) const;
  /// Returns whether a boot has met a request, and the node has not been healthy since.
  bool awaits_proof() const;

  /// Call this before each decision. `boot` is when the present boot began.
  void take_in(const Situation& at, const Stamp& boot, const std::string& name_of_boot);
  /// Takes note of what the node's earlier row says that it has done.
  void read_back(const rollout::Row& row);
  void finish(const std::vector<std::string>& ids, const FinishedRequest& how = {});
  /// The node is in service.
  void prove();
  void add_to(rollout::Row& row) const;

  bool operator==(const Requests&) const = default;

 private:
  void take_in_requests(const Situation& at, const Stamp& boot, const std::string& name_of_boot);
  void take_in_maintenance(const Situation& at);
  void forget_old(const Situation& at);
};

}  // namespace nodelock::reboot
