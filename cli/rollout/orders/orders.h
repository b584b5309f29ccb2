// The orders with which people steer the coordinators. An order to this node travels as a file in
// its state folder, and an order to the fleet as a note.
#pragma once

#include <functional>
#include <map>
#include <optional>
#include <set>
#include <string>

#include "cli/rollout/nodes/rows.h"
#include "cli/rollout/nodes/stamp.h"

namespace nodelock::rollout {

/// A node that is away obeys a request if it sees the request within this time.
constexpr Millis keep_orders = 7 * 24h;

/// The names under which orders reach a node.
struct Addressee {
  std::string node;
  std::vector<std::string> groups;
  std::string handle;
};

enum class OrderKind : std::uint8_t { request, cancel, pause, resume, look, excuse, maintenance };

constexpr auto names_of(OrderKind) {
  return words("request", "cancel", "pause", "resume", "look", "excuse", "maintenance");
}

/// For the handle of each node, the boot that the node was in.
using Boots = std::map<std::string, std::string>;

struct Order {
  OrderKind kind = OrderKind::request;
  /// A node knows by this alone whether it has seen the order before. A cancel in the fleet has the
  /// id of its request, and an excuse has the key of its row.
  std::string id;
  Stamp at;  ///< for an order of the fleet, the boot time is the reader's, and has no boot id
  std::string by;
  std::string reason;

  // With none of these three, the order is for every node that it reaches.
  std::optional<std::string> group;
  std::optional<std::string> node;
  std::optional<Boots> boots;

  std::string action;                   ///< what a request asks for in place of a reboot
  bool now = false;                     ///< a request skips the window
  std::optional<WallTime> first_given;  ///< if a request repeats an earlier request
  Millis length{};                      ///< from `at` on; 0 ends a maintenance
  std::int64_t serial = 0;              ///< of a look
  std::string episode;                  ///< the spell that an excuse is for, or `forgotten`

  // The reader fills these in.
  std::string place;         ///< its file or its note; empty for a shared hold that acts as a pause
  std::string fault;         ///< why its file cannot be read
  bool has_expired = false;  ///< a request is older than keep_orders

  bool is_of_fleet() const { return at.boot_id.empty(); }
  Micros age(const Stamp& when) const { return is_of_fleet() ? when.boot - at.boot : at.age(when); }
  Micros left(const Stamp& when) const { return length - age(when); }

  bool concerns(const Addressee& whom) const;
  bool is_for(const Row& row) const;
  /// Returns whether the node still has to obey this order, as far as its row says.
  bool is_open_for(const Row& row) const;
  bool has_expired_for(const Row& row) const;

  std::string subject() const;
  std::string work() const;
  /// "reboots in db are paused by root on db1: a bad kernel"
  std::string about_pause() const;
};

/// What has come of giving an order.
struct Given {
  Order standing;  ///< an earlier order, if that is the stronger one
  bool changed = true;
};

/// The orders of one state folder, or of the fleet, as they were at one moment.
struct Orders {
  std::optional<Error> error;  ///< why they could not be read
  BootTime asked_at;
  std::vector<Order> all;

  std::vector<std::reference_wrapper<const Order>> of(OrderKind kind) const;
  // These two return null if there is no such order.
  const Order* last(OrderKind kind, const Addressee& whom = {}) const;
  const Order* find(OrderKind kind, const std::string& id) const;

  /// Returns why an order of this kind cannot be read, or "".
  std::string fault_of(OrderKind kind) const;
  std::vector<Look> looks_of(const Addressee& whom) const;
  /// Returns the serial of the last order to look for `group`, or 0.
  std::int64_t serial_for(const std::string& group) const;
  /// Returns null unless an excuse stands for the node's present spell.
  const Order* excuse_of(const PostedRow& posted) const;
};

Addressee addressee_of(const Row& row);
/// Returns ": " and the reason, or "" if there is no reason.
inline std::string because(const std::string& reason) {
  return reason.empty() ? "" : ": " + reason;
}

/// The episode of the excuse with which `forget` tells that a row is missing on purpose.
constexpr const char* forgotten = "forgotten";

/// Returns a short name for the note of a row.
std::string key_of(const PostedRow& posted);
/// Returns the order that lets the other nodes go on without this node, until it is well again.
Order excuse_for(const PostedRow& posted, Millis length);
Order order_of(const Look& look);

}  // namespace nodelock::rollout
