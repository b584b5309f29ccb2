// A live node: its coordinator's life, with time that passes and things that go wrong.
#pragma once

#include <deque>

#include "cli/reboot/settings/config_watch.h"
#include "tests/sim/reboot/checker.h"
#include "tests/sim/reboot/turns.h"

namespace nodelock::sim {

class Node;

/// What all the nodes share.
struct Site {
  Site(const Run& wanted, std::size_t count) : run(wanted), dice(wanted.seed), turns(count + 1) {}

  void record(std::size_t node, std::string_view kind, std::string_view detail = "");
  /// Returns whether something goes wrong this time. While there is calm, nothing does.
  bool mishap(std::int64_t one_in) { return !calm && dice.one_in(one_in); }
  /// Lets an actor sleep, and then brings the agents up to the new time.
  void sleep(std::size_t actor, Micros span);

  const Run& run;
  Dice dice;
  Turns turns;
  Tally tally;
  std::map<std::size_t, std::int64_t> changes;  ///< how much has happened to each node
  std::int64_t steps = 0;
  bool calm = false;
  bool over = false;
  std::exception_ptr violation;

  std::deque<Hardware> machines;
  FakeFleet fleet;
  std::optional<Micros> resumed_at;
  std::map<std::string, std::int64_t> group_slots;
  OutOfService out_of_service;
};

class Node final : public FakeMachine {
 public:
  Node(Site& site, Hardware& machine);

  /// The node's thread: boots, coordinators and passes, until the site is over.
  void live();

  void observe(reboot::Observations& seen) override;
  std::string store(const reboot::State& state) override;
  reboot::Completion reboot(const reboot::Plan& plan, const reboot::Stop& stop,
                            const std::function<void()>& begins) override;

  const Config& config() const { return *config_; }
  const reboot::State& stored() const { return stored_; }
  /// Returns why the node is not at rest, or "".
  std::string unrest() const;
  /// A null `config` leaves the file empty.
  void write_config(std::shared_ptr<const Config> config);
  void damage_pause();
  const Config& last_written() const { return *last_written_; }

  // What the admin and the faults may change.
  RebootChecker checker;
  Micros paused_until{};                 ///< 0 if the clocks leave the end of the pause in doubt
  Micros giving_order_until{};           ///< an order has the lock for orders
  std::optional<WallTime> highest_time;  ///< that the coordinator has stored a pass at
  bool prompted = false;
  bool hup = false;
  bool terminating = false;
  std::string fleet_resume;  ///< the id of the last `resume --all` that names it
  bool always_a_service = false;
  std::int64_t crash_in = 0;  ///< calls of the driver; 0 is never
  std::optional<Micros> goes_down_at;
  std::optional<Micros> job_until;  ///< a job renews its shared hold until then
  reboot::Verdict verdict;          ///< of the last pass
  std::int64_t reboots = 0;

 private:
  struct Crash {};

  /// The real World, with the checker beside it.
  class Watched final : public reboot::World {
   public:
    Watched(Node& node, reboot::Agents& agents) : World(node, agents), node_(node) {}
    void look(const reboot::Effect& effect, const reboot::State& state, reboot::Observations& seen,
              const reboot::Stop& stop) override;
    reboot::Completion act(const reboot::Plan& plan, const reboot::Stop& stop) override;

   private:
    Node& node_;
  };

  // node.cpp
  void coordinate();
  void start_coordinator();
  void boot();
  void may_crash();
  Micros time() const override { return site_.turns.now(); }
  void doze(Micros most) override;
  bool follow_config();
  void adopt_config();
  void check_status();
  void sync_slowly(const reboot::State& state);
  std::vector<const core::Hold*> holds_of(const reboot::LockName& lock);
  std::vector<reboot::LockName> every_lock() const;
  void require_that_holds_are_known();

  // deeds.cpp
  void has_looked(const reboot::Effect& effect, const reboot::Answers& answers);
  void begins(const reboot::Effect& effect);
  reboot::Completion run_command(const reboot::Effect& effect, const reboot::Stop& stop) override;
  reboot::Completion run_hook(const reboot::Effect& effect, const reboot::Stop& stop);
  reboot::Completion run_reboot_command();
  bool config_is_changing() const;
  Facts facts();

  Site& site_;
  bool is_service_ = false;
  bool soft_reboot_ = false;
  std::int64_t decisions_in_a_row_ = 0;
  std::int64_t rehearsed_changes_ = -1;
  Micros rehearsed_at_{};
  reboot::State stored_;  ///< as read back from the stored text

  std::shared_ptr<const Config> config_;  ///< the last good one that is in force
  std::shared_ptr<const Config> file_;    ///< null while the file is empty
  std::shared_ptr<const Config> last_written_;
  reboot::ConfigReading reading_;
  std::optional<Micros> written_at_;  ///< under this coordinator, and with no HUP since
  std::optional<reboot::ConfigWatch> watch_;
  std::int64_t settings_version_ = 0;
  std::string resume_seen_;
  bool config_was_changing_ = false;  ///< when the attempt's present step was decided
};

}  // namespace nodelock::sim
