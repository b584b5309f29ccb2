// The node's backend. In each turn it decides all that has come, commits once, and only then
// answers.
#pragma once

#include <deque>
#include <string>
#include <vector>

#include "agent/core/decision.h"
#include "agent/local/bindings.h"
#include "agent/local/ledger.h"
#include "agent/local/timekeeper.h"
#include "agent/server/backend.h"
#include "agent/server/event_log.h"

namespace nodelock::local {

struct LocalSettings {
  StoreSettings store;
  Token first_token = 1;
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
  struct Queued {
    explicit Queued(agent::Submission&& from) : submission(std::move(from)) {}

    agent::Submission submission;
    std::optional<core::Process> process;  ///< looked up once, though it may be decided twice
  };

  // recovery.cpp
  void recover();

  // dispatch.cpp
  std::size_t decide(Queued& queued);
  void decide_on_lock(const Queued& queued, const std::string& name, const Request& request);
  HoldPage list(const List& request);
  Stats stats();

  // local_backend.cpp
  bool read_clocks();
  void admit();
  std::vector<core::Ticket> refuse_doubtful();
  void repair_if_due();
  void decide_all();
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
  Ledger ledger_;
  Timekeeper time_;
  Bindings bindings_;
  core::Context context_;
  std::int64_t next_seq_ = 1;
  Stats counters_;

  // The input of a turn.
  std::vector<Queued> inbox_;
  std::deque<Queued> heavy_;  ///< let in one a turn, so that they never keep a renewal waiting
  std::vector<std::pair<core::Ticket, std::string>> withdrawn_;
  std::vector<core::Process> exited_;

  // Its result.
  std::size_t decided_ = 0;
  core::Outcome outcome_;
  std::vector<core::Ticket> parked_;
  /// Answers that show the state after the commit: their place in the outcome, and their source.
  std::vector<std::pair<std::size_t, std::function<Result()>>> after_commit_;

  core::Instant last_write_;  ///< or attempt to
};

}  // namespace nodelock::local
