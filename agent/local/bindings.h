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
  Bindings(Host& host, std::size_t max_processes) : host_(host), max_processes_(max_processes) {}

  /// For an acquire that names `pid`. Throws Failure.
  core::Process bind(const core::Caller& caller, std::int32_t pid, const std::string& name);
  /// For a stored hold. False if the process has ended.
  bool restore(core::Process process, const std::string& name);
  const std::set<std::string>& locks_of(core::Process process) const;
  /// At the end of a turn, before the table accepts it: lets go of what no record needs any more.
  void prune(Table& table);

 private:
  Host& host_;
  std::size_t max_processes_;
  std::map<core::Process, std::set<std::string>> bound_;
  std::vector<std::pair<std::string, core::Process>> doubtful_;
};

}  // namespace nodelock::local
