// A server with the real driver, planner, reporter and renewals, on a real fleet agent.
#pragma once

#include "cli/reboot/service/driver.h"
#include "protocol/client/core/renewal.h"
#include "tests/sim/reboot/agent.h"
#include "tests/sim/rollout/promises.h"

namespace nodelock::sim {

class SimulatedCoordinator final : public reboot::World {
 public:
  SimulatedCoordinator(Stage& stage, Promises& promises, Server& server, std::size_t node)
      : stage_(stage), promises_(promises), server_(server), node_(node) {}

  reboot::Stamp now() override;
  const reboot::Settings& observe(reboot::Observations& seen) override;
  void look(const reboot::Action& action, const reboot::State& state, reboot::Observations& seen,
            const reboot::Stop& stop) override;
  std::string store(const reboot::State& state) override;
  std::string storage_fault() override { return ""; }
  reboot::Completion act(const reboot::Plan& plan, const reboot::Stop& stop) override;

 private:
  struct Crash {};

  struct Kept {
    Kept(SimulatedCoordinator& owner, const HoldInfo& hold, BootTime sent)
        : renewal(hold, sent, owner.now().boot), line(owner.stage_, owner.actor_, owner.node_) {}

    Renewal renewal;
    Line line;
  };

  /// All that a crash loses.
  struct Process {
    explicit Process(SimulatedCoordinator& owner);

    rollout::Reporter reporter;
    Line line;
    std::list<Kept> slots;
    std::optional<Token> own_token;
    std::shared_ptr<const rollout::Picture> rows;
  };

  void live();
  void serve(Process& process);
  void boot();
  void keep_up();
  bool pass_time(Micros span, const reboot::Stop& stop);
  Line new_line() { return {stage_, actor_, node_}; }
  Result call(const reboot::LockName& lock, const Request& request);
  reboot::Completion take(const reboot::Plan& plan, const reboot::Stop& stop);
  reboot::Completion renew_all(Millis ttl);
  reboot::Completion release(const reboot::Plan& plan);
  reboot::Completion run(const reboot::Action& action, const reboot::Stop& stop);

  Stage& stage_;
  Promises& promises_;
  Server& server_;
  std::size_t node_;
  LockAgent local_{false};
  std::int64_t boots_ = 0;
  Micros booted_at_ = -24h;
  std::optional<Micros> goes_down_at_;
  std::string state_text_;
  rollout::Identity identity_;
  Process* process_ = nullptr;
  std::int64_t decisions_in_a_row_ = 0;
  Micros decided_at_{};
  Actor actor_{stage_, [this] { live(); }};
};

}  // namespace nodelock::sim
