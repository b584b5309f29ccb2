// The node's backend. In each turn it decides all that has come, commits once, and only then
// answers.
#pragma once

#include <string>
#include <vector>

#include "agent/core/decision.h"
#include "agent/local/bindings.h"
#include "agent/local/inbox.h"
#include "agent/local/store_writer.h"
#include "agent/local/timekeeper.h"
#include "agent/server/backend.h"
#include "agent/server/event_log.h"

namespace nodelock::local {

struct LocalSettings {
  StoreSettings store;
  std::size_t max_processes = limits::bound_processes;
};

class LocalBackend final : public agent::Backend {
 public:
  /// Recovers from the store. Throws Failure if that cannot be read.
  LocalBackend(const core::Rules& rules, const LocalSettings& settings, Host& host, Logger log);

  std::size_t window() const override { return 64; }
  void submit(agent::Submission&& submission) override;
  void withdraw(core::Ticket ticket, const std::string& name) override;
  void turn(agent::Sink& sink) override;
  std::optional<BootTime> wake_at() const override;

  /// Writes the anchor a last time, and closes the store.
  void shut_down();

 private:
  // recovery.cpp
  void recover();
  std::size_t recover_lock(Table::Map::iterator entry, std::optional<core::Instant> boot);

  // dispatch.cpp
  bool decide(Queued& queued);
  bool decide_on_lock(Queued& queued, const std::string& name);
  HoldPage list(const List& request);
  Stats stats();

  // local_backend.cpp
  bool read_clocks();
  void repair_if_due();
  void begin_deciding();
  void sweep();
  void decide_inbox(bool admin, std::size_t budget);
  void decide_again(const core::Usage& usage, std::int64_t seq);
  std::vector<core::Ticket> refuse_uncertain();
  void number_changes();
  bool commit();
  void deliver(agent::Sink& sink);

  core::Decision edit(Table::Map::iterator entry) {
    return {entry->first, table_.edit(entry), context_, outcome_};
  }
  Head head() const;
  core::Instant now() const { return context_.moment.now; }

  Host& host_;
  Logger log_;
  agent::EventLog event_log_;
  Table table_;
  StoreWriter writer_;
  Timekeeper time_;
  Bindings bindings_;
  core::Context context_;
  std::int64_t next_seq_ = 1;
  Stats counters_;

  // The input of a turn.
  Inbox inbox_;
  std::vector<std::pair<core::Ticket, std::string>> withdrawn_;
  bool change_wanted_ = false;  ///< a request for a change has come since the last turn

  // The result of a turn.
  std::vector<Inbox::Taken> decided_;
  core::Outcome outcome_;
  std::vector<core::Ticket> parked_;
  /// Answers that show the state after the commit: their place in the outcome, and their source.
  std::vector<std::pair<std::size_t, std::function<Result()>>> after_commit_;

  core::Instant last_write_;  ///< the last write, even one that failed
};

}  // namespace nodelock::local
