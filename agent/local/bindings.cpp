#include "agent/local/bindings.h"

#include "protocol/base/failure.h"
#include "protocol/base/limits.h"
#include "protocol/base/text.h"

namespace nodelock::local {
namespace {

constexpr Micros poll_period = 1s;

}  // namespace

core::Process Bindings::bind(const core::Caller& caller, std::int32_t pid,
                             const std::string& name) {
  const core::Process process = host_.find_process(caller, pid);
  if (!bound_.contains(process) && bound_.size() >= limits::share(max_processes_, caller.admin)) {
    throw Failure(Code::limit,
                  format("holds are bound to {} processes, which is the limit", bound_.size()));
  }
  if (!bound_.contains(process) && !host_.watch(process))
    throw Failure(Code::invalid, format("no process {} is running", process.pid));
  bound_[process].insert(name);
  requested_.emplace_back(name, process);  // the request may yet be refused
  return process;
}

bool Bindings::restore(core::Process process, const std::string& name) {
  if (!bound_.contains(process)) {
    if (!host_.is_running(process)) return false;
    unwatched_.insert(process);
  }
  bound_[process].insert(name);
  return true;
}

void Bindings::look_for_exits(BootTime now) {
  for (const core::Process process : host_.take_exited()) {
    if (bound_.contains(process)) exited_.insert(process);
  }
  if (unwatched_.empty() || now < poll_at_) return;
  poll_at_ = now + poll_period;
  std::erase_if(unwatched_, [&](core::Process process) {
    // A process that cannot be watched may still be running.
    const bool has_room = bound_.size() - unwatched_.size() < max_processes_;
    try {
      if (has_room ? host_.watch(process) : host_.is_running(process)) return has_room;
    } catch (const Failure&) {
      return false;
    }
    exited_.insert(process);
    return true;
  });
}

std::optional<BootTime> Bindings::poll_at() const {
  return unwatched_.empty() ? std::nullopt : std::optional(poll_at_);
}

std::vector<Bindings::Binding> Bindings::after_exits(std::size_t most) const {
  std::vector<Binding> found;
  for (const core::Process process : exited_) {
    for (const std::string& name : bound_.at(process)) {
      if (found.size() == most) return found;
      found.emplace_back(name, process);
    }
  }
  return found;
}

void Bindings::prune(Table& table, std::vector<Binding> candidates) {
  candidates.insert(candidates.end(), requested_.begin(), requested_.end());
  requested_.clear();
  for (const auto& [name, process] : candidates) {
    const auto entry = table.all().find(name);
    const auto bound = bound_.find(process);
    if (bound == bound_.end() ||
        (entry != table.all().end() && entry->second.lock.is_bound_to(process)))
      continue;
    bound->second.erase(name);
    if (!bound->second.empty()) continue;
    host_.unwatch(process);
    exited_.erase(process);
    unwatched_.erase(process);
    bound_.erase(bound);
  }
}

}  // namespace nodelock::local
