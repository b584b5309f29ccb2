// This agent's business with one lock: read, draft, compare-and-swap, answer; and while anyone here
// waits, a watch that says when to do that again.
#pragma once

#include <map>
#include <memory>
#include <optional>
#include <set>
#include <string>

#include "agent/fleet/shared.h"

namespace nodelock::fleet {

class Session {
 public:
  /// It starts by bringing the record up to date, even if nothing is asked.
  Session(Shared& shared, std::string name) : shared_(shared), name_(std::move(name)) {}

  void submit(Asked asked);
  void withdraw(core::Ticket ticket);
  void refresh() { stale_ = true; }

  /// Goes as far as it can without blocking. Answers go to the shared outcome.
  void poll();
  std::optional<BootTime> wake_at() const;
  bool finished() const {
    return pending_.empty() && withdrawn_.empty() && !stale_ && !call_ && !fresh_ && !write_;
  }

 private:
  struct Pending {
    Asked asked;
    bool covered = false;  ///< it came before the read that the snapshot is from
    bool parked = false;
    bool written = false;  ///< etcd may have its waiter or its grant
  };

  /// A compare-and-swap whose outcome is not known yet. Sending it again is safe, since it can
  /// succeed only once, and if it fails the record's marks tell whether it had.
  struct Write {
    gateway::Query query;
    std::uint64_t number = 0;
    Draft draft;
    std::vector<core::Ticket> decided;
    std::set<core::Ticket> withdrawn;
    bool takes_tokens = false;
    BootTime started;
  };

  // session.cpp
  void poll_watch();
  void look_at_news();
  void conclude(Write& write);
  void set_due(const Draft& draft);
  std::optional<BootTime> patience_of(const Pending& pending) const;
  void give_up_on_overdue();
  void fail_all(const Error& error);

  // swap.cpp
  std::vector<gateway::Range> reads() const;
  void start_call();
  bool write_on_last_view(FleetTime time);
  Write plan(FleetTime time) const;
  void on_failure(const std::string& error);
  void on_answer(const gateway::Answer& answer);
  void accept_read(const gateway::Answer& answer);
  Token first_token() const;
  void decide();
  void begin_write(Write write, bool announces, core::Instant now);
  void end_write();
  Draft draft(FleetTime time) const;

  std::string key() const { return shared_.keys.locks() + name_; }

  Shared& shared_;
  std::string name_;
  std::map<core::Ticket, Pending> pending_;
  std::set<core::Ticket> withdrawn_;

  Snapshot snapshot_;
  gateway::Revision seen_ = 0;    ///< the snapshot is the record as of this revision
  gateway::Revision missed_ = 0;  ///< the watch has shown this one, at a bad time
  bool stale_ = true;             ///< a read is wanted
  bool fresh_ = false;            ///< the snapshot has just been read, and awaits a decision
  bool needs_lease_ = false;      ///< that awaits a lease, rather than the token desk
  bool news_ = false;             ///< the watch has changed the snapshot
  std::optional<BootTime> due_;
  std::optional<BootTime> troubled_since_;
  BootTime retry_at_;

  std::optional<Write> write_;
  std::unique_ptr<Call> call_;
  std::unique_ptr<Call> watch_;
};

}  // namespace nodelock::fleet
