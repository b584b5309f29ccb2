// The orders that an admin gives to a whole fleet, to a group, or to some nodes.
#pragma once

#include <map>
#include <optional>
#include <set>
#include <string>

#include "cli/rollout/nodes/rows.h"

namespace nodelock::rollout {

/// A node that is away obeys a request, or a `resume --all`, if it is back within this time.
constexpr Millis keep_orders = 7 * 24h;

/// The names under which orders reach a node.
struct Addressee {
  std::string node;
  std::vector<std::string> groups;
  std::string handle;
};

struct FleetPause {
  std::string id;  ///< of its note; empty for a shared hold that acts as a pause
  // With neither of these, it is for the whole fleet.
  std::optional<std::string> group;
  std::optional<std::string> node;
  std::string reason;
  std::string by;
  Millis remaining{};
  bool changed = false;

  std::string subject() const { return node.value_or(group.value_or("the fleet")); }
  bool concerns(const Addressee& whom) const;
  /// "reboots in db are paused by root on db1: a bad kernel"
  std::string text() const;
};

struct FleetRequest {
  std::string id;
  std::string action;  ///< empty for a reboot
  std::string reason;
  std::string by;
  bool now = false;
  WallTime given;
  Millis age{};
  /// For the handle of each node, the boot that it was in. Nodes for which the request has been
  /// cancelled are left out.
  std::map<std::string, std::string> targets;

  std::string work() const { return action.empty() ? "a reboot" : "the action " + action; }
  bool is_for(const Row& row) const {
    return row.abilities && targets.contains(row.abilities->handle);
  }
  /// Returns whether the node still has to carry it out, as far as its row says.
  bool is_open_for(const Row& row) const;
};

struct FleetResume {
  std::optional<std::string> group;
  WallTime given;  ///< tells one order from another
  Millis age{};
};

/// Says that others need not wait for a node that is down or has failed, this one time.
struct Excuse {
  std::string episode;
  Millis age{};
};

/// Returns what tells a node's present trouble from a later one.
std::string episode_of(const Row& row);
/// Returns a short name for the note of a row.
std::string key_of(const PostedRow& posted);

struct FleetOrders {
  std::optional<Error> error;  ///< why they could not be read
  BootTime asked_at;
  std::vector<FleetPause> pauses;
  std::vector<FleetRequest> requests;
  std::vector<FleetResume> resumes;
  std::vector<Look> looks;
  std::map<std::string, Excuse> excuses;  ///< by key_of()

  // These return null if there is none.
  const FleetPause* pause_of(const Addressee& whom) const;
  const FleetResume* last_resume_of(const Addressee& whom) const;
  const FleetRequest* request(const std::string& id) const;

  std::vector<Look> looks_of(const Addressee& whom) const;
  bool is_excused(const PostedRow& posted) const;
};

}  // namespace nodelock::rollout
