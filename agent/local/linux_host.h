#pragma once

#include <map>
#include <memory>

#include "agent/local/host.h"
#include "agent/server/loop.h"

namespace nodelock::local {

/// The real machine. A step of its clock, or a watched process's exit, wakes the loop.
class LinuxHost final : public Host {
 public:
  explicit LinuxHost(agent::Loop& loop);

  ClockReading read_clocks() override;
  std::string boot_id() override;
  BootTime boot_began() override;
  core::Process find_process(const core::Caller& caller, std::int32_t pid) override;
  bool is_running(core::Process process) override;
  bool watch(core::Process process) override;
  void unwatch(core::Process process) override { watched_.erase(process); }
  std::vector<core::Process> take_exited() override { return std::exchange(exited_, {}); }

 private:
  struct Watched {
    Fd pidfd;
    std::unique_ptr<agent::Poller> poller;
  };

  void await_clock_step();

  agent::Loop& loop_;
  Fd step_timer_;
  agent::Poller step_poller_;
  std::map<core::Process, Watched> watched_;
  std::vector<core::Process> exited_;
};

}  // namespace nodelock::local
