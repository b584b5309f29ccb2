// A machine whose clocks, boots and processes are the simulation's to decide.
#pragma once

#include <map>
#include <set>
#include <utility>

#include "agent/local/host.h"

namespace nodelock::sim {

class Machine final : public local::Host {
 public:
  /// The true time since the simulation began. No clock of the agent's shows it.
  Micros truth{};
  Micros booted_at = -10s;  ///< when the boot clock showed 0
  Micros began_at = -10s;   ///< a container's boot begins later than that
  Micros wall_error{};
  int boots = 0;

  static constexpr Micros epoch = 1'790'000'000s;

  local::ClockReading read_clocks() override {
    return {BootTime{truth - booted_at}, WallTime{epoch + truth + wall_error}};
  }
  std::string boot_id() override { return std::to_string(boots); }
  BootTime boot_began() override { return BootTime{began_at - booted_at}; }

  core::Process find_process(const core::Caller&, std::int32_t pid) override {
    return {pid, starts_[pid]};
  }
  bool is_running(core::Process process) override {
    return process.start_ticks == starts_[process.pid];
  }
  bool watch(core::Process process) override {
    if (!is_running(process)) return false;
    watched_.insert(process);
    return true;
  }
  void unwatch(core::Process process) override { watched_.erase(process); }
  std::vector<core::Process> take_exited() override { return std::exchange(exited_, {}); }

  /// The process ends, and another gets its pid.
  void replace_process(std::int32_t pid) {
    const core::Process process{pid, starts_[pid]++};
    if (watched_.erase(process) > 0) exited_.push_back(process);
  }
  void forget_agent() {
    watched_.clear();
    exited_.clear();
  }

 private:
  std::map<std::int32_t, std::int64_t> starts_;
  std::set<core::Process> watched_;
  std::vector<core::Process> exited_;
};

}  // namespace nodelock::sim
