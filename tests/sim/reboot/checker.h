// Holds one coordinator to the manual's promises, from what it does and what is true. It shares no
// code with the planner. Every call throws Violation if a promise is broken.
#pragma once

#include <set>

#include "tests/sim/reboot/config.h"
#include "tests/sim/seeds.h"

namespace nodelock::sim {

/// What is true of a node at the moment when it drains or reboots.
struct Facts {
  Micros now{};
  bool holds_every_lock = false;
  Micros earliest_deadline{};  ///< of its holds
  bool paused = false;
  bool config_bad = false;
  bool config_changing = false;
  bool clock_behind = false;
  bool requested = false;
  bool urgent = false;
  Micros window_left{};
  const Config* config = nullptr;
};

enum class Sight : std::uint8_t { reboot_needed, no_blocker, no_halt, no_fleet_pause };

/// For each group, the nodes that are out of service.
using OutOfService = std::map<std::string, std::set<std::size_t>>;

class RebootChecker {
 public:
  RebootChecker(std::size_t node, OutOfService& out) : node_(node), out_(out) {}

  // What happens to the node.
  void requested(bool stands);
  /// An order, a restart of the coordinator, or anything else after which it may try at once.
  void prompted() { aborted_drains_ = 0; }
  void resumed() { useless_reboots_ = 0; }
  /// The coordinator reads a `resume`, perhaps a pass after it was given.
  void sees_resume() { last_failure_.reset(); }
  /// It ends what a `resume` on the node ends, at the moment when the coordinator reads it.
  void may_see_fleet_resume() {
    prompted();
    resumed();
    sees_resume();
  }
  void clock_stepped() { last_return_.reset(); }
  void coordinator_ended();
  void stored() { store_failed_ = false; }
  /// A slow sync before the first check counts towards the health-wait.
  void health_wait_runs(Micros now) { first_failed_check_ = first_failed_check_.value_or(now); }
  /// The command has no effect, or the hold has ended, so that an order may give the command up. A
  /// boot then cannot be told from a power cut, and need not answer a request.
  void no_reboot_is_expected() { commanded_ = false; }
  void booted(bool holds_a_lock, bool sentinel_stays, Micros now);
  void could_not_store();

  // What the coordinator does.
  void did_something_slow() { seen_.clear(); }
  void synced_slowly() { synced_since_look_ = true; }
  void saw(Sight sight, bool so);
  void took_lock() { about_to_drain_ = true; }
  void drain_hook_begins(const Facts& facts, bool by_service);
  void abort_hook_begins(const reboot::Verdict& why);
  void hook_succeeded(const std::string& folder, const std::string& hook, Micros now);
  void reboot_command_runs(const Facts& facts);
  void health_checked(bool passed, Micros now);
  void healthy_hook_begins(bool config_changing);
  void releases(const std::string& lock, bool after_reboot, Millis delay, Millis delay_wanted);
  void resumes_own_lock(std::optional<Micros> resume_ordered_at) const;
  void failed_hook_runs(const reboot::Verdict& failure, Micros health_wait, Micros now);
  void pass_ended(const reboot::Verdict& verdict, bool terminating);

  /// From now on the node may reboot once.
  void allow_one_reboot() { reboots_left_ = 1; }
  void allow_any_reboots() { reboots_left_ = INT64_MAX; }
  /// Returns what the node still owes, or "".
  std::string debt() const;

 private:
  void require(bool so, std::string_view deed, std::string_view though) const;
  void require_every_condition(const Facts& facts, const char* deed);

  std::size_t node_;
  OutOfService& out_;
  std::set<Sight> seen_;
  bool synced_since_look_ = false;
  bool request_stands_ = false;
  bool booted_since_request_ = false;
  bool about_to_drain_ = false;
  bool drained_ = false;
  std::map<std::string, std::set<std::string>> succeeded_;  ///< since the last drain or boot
  Micros last_hook_ended_{};
  bool commanded_ = false;
  Micros commanded_at_{};
  bool unchecked_ = false;
  bool declared_healthy_ = false;
  std::optional<Micros> first_failed_check_;
  std::optional<Micros> last_return_;  ///< from a reboot that the coordinator made
  std::int64_t useless_reboots_ = 0;   ///< in a row, for a sentinel that stays
  std::int64_t aborted_drains_ = 0;    ///< in a row, without a prompt
  bool drained_in_this_pass_ = false;
  bool store_failed_ = false;
  Micros last_drain_at_{};
  std::set<reboot::Cause> announced_;  ///< failed.d has run for these since the node was last idle
  std::optional<std::string> last_failure_;  ///< with which the last pass ended
  std::int64_t reboots_left_ = INT64_MAX;
};

}  // namespace nodelock::sim
