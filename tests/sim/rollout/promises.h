// The promises of a roll-out. The checker is told only what hooks and commands would see.
#pragma once

#include "cli/reboot/inputs/settings.h"
#include "cli/rollout/report/table.h"
#include "tests/sim/rollout/stage.h"

namespace nodelock::sim {

constexpr Millis roll_out_ttl = 12min;

/// A request that names one machine.
struct Order {
  std::string id;
  bool is_action = false;
  Micros asked_at{};
  std::optional<Micros> acknowledged_at;
  bool may_be_cancelled = false;
  bool is_urgent = false;
  bool is_spent = false;  ///< it has certainly been met, and justifies no further work
};

/// What is true of one server.
struct Server {
  std::string name;
  reboot::Settings settings;
  bool is_fleetlock = false;

  std::optional<Micros> sentinel_since;
  std::optional<Micros> sick_since;  ///< its service is dead
  bool checks_its_cluster = false;   ///< its check also fails while a peer is switched off
  bool action_fails = false;
  bool is_primary = false;
  bool is_victim = false;  ///< of this storm; nothing is wrong with any other server itself
  // What is about to happen to it.
  bool loses_power = false;
  bool shuts_down = false;
  bool crashes = false;
  bool loses_state = false;
  bool gets_new_id = false;
  std::optional<std::string> image;  ///< the state of another node, which it will start from
  std::string state;                 ///< as it is on its disk

  // The checker keeps these.
  std::optional<Micros> off_since;
  std::optional<Micros> drained_since;
  std::optional<Micros> working_since;  ///< its reboot command or its action, until it is healthy
  Micros soaks_until{};
  bool was_down = false;  ///< when its present drain began
  bool has_a_row = false;
  Micros excused_until{};      ///< or forgotten
  Micros was_excused_at{-1s};  ///< the last moment at which an excuse may have stood
  Micros maintenance_until{};  ///< as it was last ordered
  std::optional<Micros> in_maintenance_since;
  bool may_be_in_maintenance = false;
  Micros booted_at{};
  Micros acted_at{};
  Micros healthy_at{};
  std::vector<Order> requests;

  bool is_out() const { return drained_since || working_since; }
};

class Promises {
 public:
  Promises(Stage& stage, std::deque<Server>& servers) : stage_(stage), servers_(servers) {}

  void drain_begins(Server& server);
  void work_begins(Server& server, bool is_action);
  void booted(Server& server);
  void back_in_service(Server& server, bool after_work);

  /// No reboot may begin from the manual's bound after now, until `until`.
  void paused(Micros until);
  void unpausing() { paused_until_ = {}; }
  void held_until(Micros until);
  void excusing(Server& server, Micros span);
  /// Returns what the node's health check finds.
  bool passes_check(const Server& server) const;
  void saw_table(const rollout::FleetTable& table, Micros asked_at);
  /// `wait`, or `request --wait` for the request with `id`, has exited with 0.
  void told_done(const std::string& id, Micros asked_at);

  /// Returns what a server still has to do, or "".
  std::string debt() const;

 private:
  void require(bool so, const Server& server, std::string_view complaint) const;
  void require_need(Server& server, bool is_action);
  void require_room(const Server& server, const rollout::Group& group);
  void require_order(const Server& server);
  bool is_excused(const Server& server) const { return stage_.now() < server.excused_until; }
  bool counts_against(const Server& other, const Server& server, const rollout::Group& group) const;
  std::int64_t limit_of(const Server& server, const std::string& group) const;
  bool has_met(const Server& server, const Order& request) const;

  Stage& stage_;
  std::deque<Server>& servers_;
  Micros paused_from_{};
  Micros paused_until_{};
  Micros held_from_{};
  Micros held_until_{};
};

}  // namespace nodelock::sim
