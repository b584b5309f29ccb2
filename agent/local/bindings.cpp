#include "agent/local/bindings.h"

#include <algorithm>

#include "protocol/base/failure.h"
#include "protocol/base/limits.h"
#include "protocol/base/text.h"

namespace nodelock::local {
namespace {

std::set<core::Process> processes_of(const core::Lock& lock) {
  std::set<core::Process> processes;
  const auto add = [&](const auto& item) {
    if (item.terms.process.pid != 0) processes.insert(item.terms.process);
  };
  std::for_each(lock.holds.begin(), lock.holds.end(), add);
  std::for_each(lock.waiters.begin(), lock.waiters.end(), add);
  return processes;
}

}  // namespace

core::Process Bindings::bind(const core::Caller& caller, std::int32_t pid,
                             const std::string& name) {
  const core::Process process = host_.find_process(caller, pid);
  if (!bound_.contains(process) && bound_.size() >= limits::share(max_processes_, caller.admin)) {
    throw Failure(Code::limit,
                  format("holds are bound to {} processes, which is the limit", bound_.size()));
  }
  if (!restore(process, name))
    throw Failure(Code::invalid, format("no process {} is running", process.pid));
  doubtful_.emplace_back(name, process);  // the request may yet be refused
  return process;
}

bool Bindings::restore(core::Process process, const std::string& name) {
  if (!bound_.contains(process) && !host_.watch(process)) return false;
  bound_[process].insert(name);
  return true;
}

const std::set<std::string>& Bindings::locks_of(core::Process process) const {
  static const std::set<std::string> none;
  const auto found = bound_.find(process);
  return found == bound_.end() ? none : found->second;
}

void Bindings::prune(Table& table) {
  if (bound_.empty()) return;
  for (const Table::Edit& edit : table.edits()) {
    for (const auto process : processes_of(edit.before))
      doubtful_.emplace_back(edit.entry->first, process);
  }
  std::map<std::string, std::set<core::Process>> needed;
  for (const auto& [name, process] : std::exchange(doubtful_, {})) {
    const auto [processes, is_new] = needed.try_emplace(name);
    if (const auto entry = table.all().find(name); is_new && entry != table.all().end()) {
      processes->second = processes_of(entry->second.lock);
    }
    const auto bound = bound_.find(process);
    if (bound == bound_.end() || processes->second.contains(process)) continue;
    bound->second.erase(name);
    if (!bound->second.empty()) continue;
    host_.unwatch(process);
    bound_.erase(bound);
  }
}

}  // namespace nodelock::local
