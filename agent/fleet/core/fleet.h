// All that the fleet agent decides, without I/O or a clock. Give it the events, then call
// advance().
#pragma once

#include <list>
#include <random>

#include "agent/fleet/core/multi_call_request.h"
#include "agent/fleet/core/session.h"

namespace nodelock::fleet {

class Fleet {
 public:
  Fleet(const core::Rules& rules, const FleetSettings& settings);

  void submit(core::Ticket ticket, core::Caller caller, const Request& request, BootTime now);
  /// Nobody will read the answer to `ticket`, about the lock `name` (or "").
  void withdraw(core::Ticket ticket, const std::string& name);
  void receive(CallId id, kv::Reply reply, BootTime now);

  Effects advance(BootTime now);

 private:
  Session& session(const std::string& name) {
    return sessions_.try_emplace(name, shared_, name).first->second;
  }
  void tidy_up(Needs& needs);
  void warn();

  Shared shared_;
  std::map<std::string, Session> sessions_;
  std::list<std::unique_ptr<MultiCallRequest>> multi_call_requests_;
  std::mt19937_64 random_;
  std::optional<BootTime> tidy_at_;
  bool has_fault_ = false;
  BootTime quiet_until_;
};

}  // namespace nodelock::fleet
