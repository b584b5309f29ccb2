// Holds the coordinators to their promises, from what they do and what is true. It shares no code
// with the planner. Every call throws Violation if a promise is broken.
#pragma once

#include <set>
#include <string>
#include <vector>

#include "tests/sim/seeds.h"

namespace nodelock::sim {

/// What is true of a node at the moment when it drains or reboots.
struct Facts {
  bool holds_every_lock = false;
  bool paused = false;
  bool config_bad = false;
  bool frozen = false;
  bool urgent = false;
  Micros window_left{};
  Micros delay{};
  std::map<std::string, std::int64_t> groups;  ///< with their limits
};

enum class Sight : std::uint8_t { reboot_needed, no_blocker, no_halt, no_fleet_pause };

class RebootChecker {
 public:
  explicit RebootChecker(std::size_t nodes) : nodes_(nodes) {}

  void waited(std::size_t node) { nodes_[node].seen.clear(); }
  void saw(std::size_t node, Sight sight, bool so);
  void requested(std::size_t node, bool stands);
  void took_lock(std::size_t node) { nodes_[node].about_to_drain = true; }
  /// A slot has expired or was forced, so others may go ahead of their turn.
  void lost_slot(std::size_t node, const std::string& group) { nodes_[node].out_of.erase(group); }

  void drain_hook_begins(std::size_t node, const Facts& facts);
  void hook_succeeded(std::size_t node, const std::string& folder, const std::string& hook);
  void reboot_command_runs(std::size_t node, const Facts& facts);
  /// The command has no effect, or the hold has ended, so that an order may give the command up. A
  /// boot then cannot be told from a power cut, and need not answer a request.
  void no_reboot_is_expected(std::size_t node) { nodes_[node].commanded = false; }
  void booted(std::size_t node, bool holds_a_lock);
  void health_passed(std::size_t node) { nodes_[node].unchecked = false; }
  void releases(std::size_t node, const std::string& lock);

  /// From now on the node may reboot once.
  void allow_one_reboot(std::size_t node) { nodes_[node].reboots_left = 1; }
  void allow_any_reboots(std::size_t node) { nodes_[node].reboots_left = INT64_MAX; }
  /// What the node still owes, in words; empty if nothing.
  std::string debt(std::size_t node) const;

  static constexpr std::size_t hooks_in_a_folder = 2;

 private:
  struct Record {
    std::set<Sight> seen;
    bool request_stands = false;
    bool booted_since_request = false;
    bool about_to_drain = false;
    bool drained = false;
    std::map<std::string, std::set<std::string>> succeeded;
    bool commanded = false;
    bool unchecked = false;
    std::set<std::string> out_of;  ///< the groups in which it is out of service
    std::int64_t reboots_left = INT64_MAX;
  };

  void require_every_condition(std::size_t node, const Facts& facts, const char* deed);

  std::vector<Record> nodes_;
};

}  // namespace nodelock::sim
