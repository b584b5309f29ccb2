// A server with the real coordinator, on a real fleet agent.
#pragma once

#include "tests/sim/machine/fake_machine.h"
#include "tests/sim/rollout/promises.h"

namespace nodelock::sim {

class SimulatedCoordinator final : public FakeMachine {
 public:
  SimulatedCoordinator(Stage& stage, Promises& promises, Server& server, std::size_t node);

  void observe(reboot::Observations& seen) override;
  std::string store(const reboot::State& state) override;
  std::unique_ptr<reboot::AgentLine> connect(bool fleet) override;
  Micros time() const override { return stage_.now(); }

 private:
  struct Crash {};
  class FleetLine;

  void live();
  void serve();
  void boot();
  void keep_up();
  void doze(Micros most) override;
  bool is_healthy() override { return promises_.passes_check(server_); }
  reboot::Completion run_command(const reboot::Effect& effect, const reboot::Stop& stop) override;

  Stage& stage_;
  Promises& promises_;
  Server& server_;
  Hardware own_hardware_;
  std::optional<Micros> goes_down_at_;
  bool has_been_told_to_stop_ = false;
  std::int64_t decisions_in_a_row_ = 0;
  Micros decided_at_{};
  Actor actor_{stage_, [this] { live(); }};
};

}  // namespace nodelock::sim
