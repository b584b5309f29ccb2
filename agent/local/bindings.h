// Which locks depend on which processes, so that a process is watched for just as long as needed.
#pragma once

#include <map>
#include <set>
#include <string>
#include <vector>

#include "agent/local/host.h"
#include "agent/local/table.h"

namespace nodelock::local {

class Bindings {
 public:
  using Binding = std::pair<std::string, core::Process>;

  Bindings(Host& host, std::size_t max_processes) : host_(host), max_processes_(max_processes) {}

  /// For an acquire that names `pid`. Throws Failure.
  core::Process bind(const core::Caller& caller, std::int32_t pid, const std::string& name);
  /// For a stored hold. Returns false if the process has ended.
  bool restore(core::Process process, const std::string& name);

  /// Learns which processes have ended.
  void look_for_exits(BootTime now);
  bool has_exits() const { return !exited_.empty(); }
  /// Up to `most` locks that are still bound to a process that has ended.
  std::vector<Binding> after_exits(std::size_t most) const;
  /// Returns when look_for_exits() has to be called, even if nothing wakes the agent.
  std::optional<BootTime> poll_at() const;
  /// Call this at the end of a turn. It stops watching the `candidates` that no lock is bound to.
  void prune(Table& table, std::vector<Binding> candidates);

 private:
  Host& host_;
  std::size_t max_processes_;
  std::map<core::Process, std::set<std::string>> bound_;
  std::set<core::Process> exited_;
  /// These processes could not be watched, for lack of descriptors. They are polled instead.
  std::set<core::Process> unwatched_;
  BootTime poll_at_;
  std::vector<Binding> requested_;
};

}  // namespace nodelock::local
