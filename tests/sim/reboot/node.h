// A simulated machine around the real planner and driver.
#pragma once

#include <exception>

#include "cli/reboot/service/driver.h"
#include "tests/sim/reboot/checker.h"
#include "tests/sim/reboot/lock_model.h"
#include "tests/sim/reboot/turns.h"

namespace nodelock::sim {

/// What all the nodes share.
struct Site {
  Site(const Run& wanted, std::size_t nodes)
      : run(wanted), dice(wanted.seed), turns(nodes + 1), checker(nodes) {}

  void note(std::size_t node, std::string_view kind, std::string_view detail = "");
  /// Whether something goes wrong this time. While there is calm, nothing does.
  bool mishap(std::int64_t one_in) { return !calm && dice.one_in(one_in); }

  const Run& run;
  Dice dice;
  Turns turns;
  RebootChecker checker;
  Tally tally;
  std::int64_t steps = 0;
  bool calm = false;
  bool over = false;
  std::exception_ptr violation;

  std::map<std::string, ModelLock> group_locks;
  Micros paused_until{};
  std::optional<Micros> resumed_at;
};

/// What is wrong with a node until it is mended.
struct Ailments {
  bool blocked = false;
  bool sentinel_sticks = false;
  bool unhealthy = false;
  bool hooks_fail = false;
  bool disk_full = false;
  bool config_bad = false;
  bool agent_down = false;
  bool cut_off = false;       ///< from the fleet
  std::int64_t crash_in = 0;  ///< calls of the driver; 0 is never
};

/// A window opens at midnight, and again after each cycle.
constexpr Micros window_cycle = 3h;
constexpr Micros window_length = 2h;

class Node final : public reboot::World {
 public:
  Node(Site& site, std::size_t number);

  /// The node's thread: boots, coordinators and passes, until the site is over.
  void live();

  reboot::Stamp now() override;
  const reboot::Settings& observe(reboot::Observations& seen) override;
  void look(const reboot::Action& action, const reboot::State& state, reboot::Observations& seen,
            const reboot::Stop& stop) override;
  std::string store(const reboot::State& state) override;
  reboot::Completion act(const reboot::Plan& plan, const reboot::Stop& stop) override;

  /// Why the node is not at rest; empty if it is.
  std::string unrest();
  void force_release(ModelLock& held);

  // What the admin and the faults may change.
  reboot::Settings settings;
  bool settings_changed = false;
  bool has_windows = false;
  bool frozen = false;
  reboot::Orders orders;
  Micros paused_until{};  ///< true only if the clock has not been stepped across a boot
  bool prompted = false;
  bool sentinel = false;
  Ailments ailments;
  Micros wall_offset{};
  bool terminating = false;
  std::optional<Micros> goes_down_at;
  ModelLock own_lock{"reboot"};

  reboot::Verdict verdict;  ///< of the last pass
  std::int64_t boots = 0;

 private:
  struct Crash {};

  void coordinate();
  void boot();
  void may_crash();
  /// Returns false if `stop` broke it off.
  bool pass_time(Micros span, const reboot::Stop& stop = {});
  void renew();
  void require_that_holds_are_known();
  ModelLock& lock(const reboot::LockName& name);
  bool reaches(const reboot::LockName& name) const;
  std::vector<reboot::LockName> every_lock() const;
  bool holds(const reboot::LockName& name);
  Facts facts();

  reboot::Completion take(const reboot::Action& action, const std::string& owner,
                          const reboot::Stop& stop);
  reboot::Completion release(const reboot::Action& action, const std::string& owner);
  reboot::Completion run_hook(const reboot::Action& action, const reboot::Stop& stop);
  reboot::Completion run_reboot_command();

  Site& site_;
  std::size_t number_;
  Micros booted_at_{};
  std::int64_t decisions_in_a_row_ = 0;
  reboot::State stored_;
  std::map<reboot::LockName, std::string> kept_;  ///< the holds that are renewed, with their owner
  std::string lost_;
};

}  // namespace nodelock::sim
