// An agent without a socket or a disk: the real lock rules, on simulated time.
#pragma once

#include <map>

#include "agent/core/decision.h"

namespace nodelock::sim {

class LockAgent {
 public:
  explicit LockAgent(bool fleet) : fleet_(fleet) {}
  /// Copies the holds and halts. The waiters stay behind.
  LockAgent(const LockAgent& other);
  LockAgent& operator=(const LockAgent&) = delete;

  /// Applies the time that has passed.
  void advance(Micros now);
  /// Applies the rules to the holds that there are, as an agent does when it starts.
  void enforce_limits();
  /// Returns how often a hold has begun or ended, or a halt.
  std::int64_t changes() const { return changes_; }

  /// Returns the ticket under which the answer will be found.
  core::Ticket submit(std::size_t node, const Request& request);
  std::optional<Result> take_answer(core::Ticket ticket);
  void withdraw(core::Ticket ticket, const std::string& name);
  /// For a request that does not wait.
  Result call(std::size_t node, const Request& request) {
    return take_answer(submit(node, request)).value();
  }

  HoldPage list(const List& request) const;
  const core::Lock& lock(const std::string& name) { return locks_[name]; }
  /// Returns when the next hold ends or the next waiter gives up.
  Micros due() const;

  core::Rules rules;

 private:
  void decide(const std::string& name, const std::function<void(core::Decision&)>& work);

  bool fleet_;
  Micros now_{};
  std::map<std::string, core::Lock> locks_;
  core::Usage usage_;
  core::Ticket last_ticket_ = 0;
  std::vector<core::Change> endings_;  ///< the last few
  std::map<core::Ticket, Result> answers_;
  std::int64_t changes_ = 0;
};

}  // namespace nodelock::sim
