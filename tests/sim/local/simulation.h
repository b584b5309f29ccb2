// The real core and the real SQLite store, on a fake machine and a faulty disk. A seed decides all.
#pragma once

#include <filesystem>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <string>

#include "agent/local/local_backend.h"
#include "tests/sim/local/checker.h"
#include "tests/sim/local/disk.h"
#include "tests/sim/local/machine.h"
#include "tests/sim/local/workload.h"

namespace nodelock::sim {

struct TemporaryFolder {
  TemporaryFolder();
  ~TemporaryFolder();
  TemporaryFolder(const TemporaryFolder&) = delete;
  TemporaryFolder& operator=(const TemporaryFolder&) = delete;

  std::filesystem::path path;
};

struct Plan {
  std::uint64_t seed = 1;
  bool faults = true;  ///< crashes, reboots, clock steps and disk errors
  std::int64_t cut_at_sync = -1;
  Tear tear = Tear::some_sectors;
  std::string synchronous = local::StoreSettings{}.synchronous;
  std::function<void(const std::string&)> trace;
};

class Simulation final : private agent::Sink {
 public:
  explicit Simulation(Plan plan);

  // Each throws Violation.
  void step();
  /// Loses what was not synced, boots again, and checks what is there.
  void cut_power();
  /// Leaves the agent alone until every waiter has had its answer.
  void finish();

  std::int64_t syncs() const { return disk_.syncs(); }
  const Tally& tally() const { return tally_; }

 private:
  void answer(core::Ticket ticket, Result& result) override;
  void parked(core::Ticket ticket) override;
  void publish(const Event& event) override { ++tally_[std::string(name_of(event.kind))]; }

  void submit(agent::Submission submission);
  void run_agent();
  void audit();
  void disconnect();
  void inject_fault();
  void stop_agent();
  void start_agent(bool new_boot);
  void note(const std::string& kind, const std::string& detail = "");
  void trace(const std::function<std::string()>& line) const;

  Plan plan_;
  Dice dice_;
  Workload workload_;
  TemporaryFolder folder_;
  Disk disk_;
  Machine machine_;
  core::Rules rules_;
  std::unique_ptr<local::LocalBackend> agent_;
  Checker checker_;
  core::Ticket last_ticket_ = 0;
  std::map<core::Ticket, agent::Submission> open_;
  /// What the agent said in this turn. It counts only if the power lasted to the turn's end.
  std::vector<std::pair<core::Ticket, std::optional<Result>>> said_;
  std::vector<agent::Submission> retries_;
  Tally tally_;
};

}  // namespace nodelock::sim
