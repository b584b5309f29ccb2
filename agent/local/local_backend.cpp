// One turn: decide, commit, deliver.
#include "agent/local/local_backend.h"

#include <algorithm>

#include "agent/core/tally.h"
#include "protocol/base/duration.h"
#include "protocol/base/text.h"

namespace nodelock::local {
namespace {

// A turn is bounded, so that no request waits long and every commit fits the WAL's reserve. These
// are the budgets of its three parts, in the core's units of work.
constexpr std::size_t sweep_budget = 384;
constexpr std::size_t admins_budget = 1536;
constexpr std::size_t users_budget = 384;

constexpr Micros anchor_period = 1min;
constexpr Micros repair_period = 1s;

}  // namespace

/// Returns whether the wall clock was stepped.
bool LocalBackend::read_clocks() {
  const auto step = time_.advance(host_.read_clocks());
  context_.moment = time_.moment();
  if (!step) return false;
  ++counters_.clock_steps;
  log_(Priority::warning,
       format("the wall clock was stepped {} by {}; every hold keeps the time it had left",
              *step > 0s ? "forward" : "back", format_duration(std::chrono::abs(*step) + 10ms)));
  return true;
}

Head LocalBackend::head() const { return {time_.anchor(), context_.usage.next_token, next_seq_}; }

void LocalBackend::submit(agent::Submission&& submission) {
  const auto* request = std::get_if<Request>(&submission.body);
  change_wanted_ =
      change_wanted_ || (request != nullptr && scope_of(*request) == Scope::change_lock);
  inbox_.add(std::move(submission));
}

void LocalBackend::withdraw(core::Ticket ticket, const std::string& name) {
  inbox_.withdraw(ticket);
  withdrawn_.emplace_back(ticket, name);
}

std::optional<BootTime> LocalBackend::wake_at() const {
  core::Instant at = table_.next_due();
  if (context_.usage.holds > 0) at = std::min(at, last_write_ + anchor_period);
  if (writer_.fault()) at = std::min(at, last_write_ + repair_period);
  if (!inbox_.empty() || !withdrawn_.empty() || bindings_.has_exits()) at = now();
  if (at == core::never) return std::nullopt;
  return std::min(time_.boot_time(at), bindings_.poll_at().value_or(BootTime::max()));
}

void LocalBackend::turn(agent::Sink& sink) {
  const bool stepped = read_clocks();
  bindings_.look_for_exits(time_.boot_time(now()));
  repair_if_due();

  const core::Usage usage = context_.usage;
  const std::int64_t seq = next_seq_;
  begin_deciding();
  sweep();
  inbox_.begin_turn([&](const std::string& name) {
    const auto entry = table_.all().find(name);
    return entry == table_.all().end() || !entry->second.lock.unsettled;
  });
  decide_inbox(true, admins_budget);
  // What is left of the admins' budget goes to a lock that one of them is waiting to have settled.
  if (const std::string* name = inbox_.lock_that_delays_an_admin())
    edit(table_.find_or_add(*name)).settle();
  decide_inbox(false, users_budget);
  number_changes();

  const bool anchor_due = stepped || (usage.holds > 0 && now() >= last_write_ + anchor_period);
  if (!writer_.fault() && (anchor_due || !outcome_.changes.empty()) && !commit())
    decide_again(usage, seq);
  if (writer_.fault()) writer_.defer(outcome_.changes);
  bindings_.prune(table_, std::exchange(outcome_.unbound, {}));
  table_.accept();
  deliver(sink);
}

void LocalBackend::repair_if_due() {
  const bool wanted = std::exchange(change_wanted_, false);
  if (!writer_.fault() || (!wanted && now() < last_write_ + repair_period)) return;
  writer_.repair(head());
  read_clocks();  // a sick disk may have taken long
  last_write_ = now();
}

void LocalBackend::begin_deciding() {
  outcome_.answers.clear();
  outcome_.changes.clear();
  outcome_.undo.clear();
  parked_.clear();
  after_commit_.clear();
  context_.frozen = writer_.fault();
  context_.low_space = !writer_.fault() && writer_.store().low_space();
  context_.work = 0;
}

/// What happens without a request: withdrawals, the ends of processes, and deadlines.
void LocalBackend::sweep() {
  // Waiters that have disconnected leave the queues before any lock is handed over. The server
  // limits their number.
  Table::Map& locks = table_.all();
  std::vector<Table::Map::iterator> due = table_.due_by(now(), sweep_budget);
  std::vector<Table::Map::iterator> changed;
  for (const auto& [ticket, name] : withdrawn_) {
    const auto entry = locks.find(name);
    if (entry == locks.end()) continue;
    edit(entry).withdraw(ticket);
    changed.push_back(entry);
  }
  context_.budget = context_.work + sweep_budget / 2;
  for (const auto& [name, process] : bindings_.after_exits(sweep_budget)) {
    if (context_.work >= context_.budget) break;
    changed.push_back(table_.find_or_add(name));
    edit(changed.back()).process_exited(process);
    outcome_.unbound.emplace_back(name, process);
  }
  for (const auto* entries : {&changed, &due}) {
    context_.budget = context_.work + sweep_budget;
    for (const auto entry : *entries) {
      if (context_.work < context_.budget) edit(entry).settle();
    }
  }
}

void LocalBackend::decide_inbox(bool admin, std::size_t budget) {
  context_.budget = context_.work + budget;
  while (context_.work < context_.budget) {
    Inbox::Taken taken = inbox_.next(admin);
    if (taken.empty()) return;
    if (decide(taken.mapped())) {
      decided_.push_back(std::move(taken));
    } else {
      inbox_.hold_back(std::move(taken));
    }
  }
}

/// After a failed commit: takes the turn back, and decides it again, now refusing every change.
/// The tokens stay spent.
void LocalBackend::decide_again(const core::Usage& usage, std::int64_t seq) {
  std::for_each(outcome_.undo.rbegin(), outcome_.undo.rend(), [](const auto& step) { step(); });
  const Token next_token = context_.usage.next_token;
  context_.usage = usage;
  context_.usage.next_token = next_token;
  next_seq_ = seq;

  const auto waiters = refuse_uncertain();
  begin_deciding();
  sweep();
  context_.budget = SIZE_MAX;
  for (const Inbox::Taken& taken : decided_) decide(taken.mapped());
  for (const core::Ticket ticket : waiters) outcome_.answers.push_back({ticket, *context_.frozen});
  number_changes();
}

/// A failed commit may come back after a crash. So each request that the commit changed something
/// for gets `storage`, and never a definite `busy` or `not_held`. Returns the waiters among those
/// requests, which leave their queues.
std::vector<core::Ticket> LocalBackend::refuse_uncertain() {
  std::map<core::Ticket, std::string> uncertain;
  for (const auto& [ticket, result] : outcome_.answers) {
    if (const auto* hold = std::get_if<HoldInfo>(&result)) uncertain.emplace(ticket, hold->name);
  }
  for (const Inbox::Taken& taken : decided_) {
    Queued& queued = taken.mapped();
    const bool resumes = std::get_if<Resume>(queued.request()) != nullptr;
    if (uncertain.erase(queued.submission.ticket) > 0 || resumes)
      queued.submission.body = *writer_.fault();
  }
  std::vector<core::Ticket> waiters;
  for (const auto& [ticket, name] : uncertain) {
    withdraw(ticket, name);
    waiters.push_back(ticket);
  }
  return waiters;
}

void LocalBackend::number_changes() {
  for (core::Change& change : outcome_.changes) change.event.seq = next_seq_++;
}

bool LocalBackend::commit() {
  last_write_ = now();
  const BootTime start = host_.read_clocks().boot;
  if (!writer_.commit(outcome_.changes, head())) return false;
  core::count_commit(counters_, host_.read_clocks().boot - start);
  return true;
}

void LocalBackend::deliver(agent::Sink& sink) {
  for (const core::Change& change : outcome_.changes) {
    core::count(counters_, change.event.kind);
    event_log_.add(change.event, now());
  }
  for (const auto& [place, result] : after_commit_) outcome_.answers[place].result = result();
  for (const core::Ticket ticket : parked_) sink.parked(ticket);
  // Answers first: a watch that began in this turn then misses none of its events.
  for (core::Answer& answer : outcome_.answers) sink.answer(answer.ticket, answer.result);
  for (const core::Change& change : outcome_.changes) sink.publish(change.event);
  decided_.clear();
  withdrawn_.clear();
}

}  // namespace nodelock::local
