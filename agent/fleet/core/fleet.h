// All that the fleet agent decides, without I/O or a clock, and for any store. Give it the events,
// then call advance().
#pragma once

#include "agent/fleet/core/admission.h"
#include "agent/fleet/core/lock_scan.h"
#include "agent/fleet/core/session.h"
#include "agent/fleet/core/tidier.h"
#include "agent/fleet/core/user_quota.h"
#include "agent/fleet/notes/errand.h"

namespace nodelock::fleet {

/// What the agent is to do as the result of some events.
struct Effects {
  std::vector<core::Ticket> parked;
  std::vector<core::Answer> answers;
  std::vector<core::Change> changes;
  std::vector<const char*> rarities;
  BootTime wake_at = BootTime::max();
};

class Fleet {
 public:
  Fleet(store::Store& store, const core::Rules& rules, const core::Node& node, Millis keep_ended);

  void submit(core::Ticket ticket, core::Caller caller, const Request& request, BootTime now);
  /// Nobody will read the answer to `ticket`, about the lock `name` (or "").
  void withdraw(core::Ticket ticket, const std::string& name, BootTime now);
  Effects advance(BootTime now);

 private:
  Session& session(const std::string& name);
  std::optional<Result> answer_at_once(const core::Caller& caller, const Request& request) const;
  bool admit(BootTime now);
  void begin(Asked asked, BootTime now);
  bool tidy_up(BootTime now);
  void route(const store::Channel& channel, store::Reply reply, BootTime now);
  store::Needs advance_all(BootTime now);
  void carry_out(Output output, BootTime now);
  void answer(core::Ticket ticket, Result result, BootTime now);

  store::Store& store_;
  Identity self_;
  Admission admission_;
  UserQuota quota_;
  Tidier tidier_;
  std::map<std::string, Session> sessions_;
  std::map<core::Ticket, LockScan> scans_;
  std::map<core::Ticket, std::unique_ptr<Errand>> errands_;
  std::set<std::string> being_tidied_;

  std::uint64_t last_write_ = 0;
  BootTime read_only_until_;  ///< the store has refused a write
  Stats counters_;
  Effects effects_;
};

}  // namespace nodelock::fleet
