// One turn: decide, commit, deliver.
#include "agent/local/local_backend.h"

#include <algorithm>
#include <unordered_set>

#include "agent/core/tally.h"
#include "protocol/base/duration.h"
#include "protocol/base/text.h"

namespace nodelock::local {
namespace {

// A turn is bounded, so that no request waits long and every commit fits the WAL's reserve.
constexpr std::size_t sweeps_per_turn = 256;
constexpr std::size_t work_per_turn = 1024;

constexpr Micros anchor_period = 1min;
constexpr Micros repair_period = 1s;

bool asks_for_change(const agent::Submission& submission) {
  const auto* request = std::get_if<Request>(&submission.body);
  return request != nullptr && scope_of(*request) == Scope::change_lock;
}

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
  if (request != nullptr && scope_of(*request) == Scope::scan) {
    heavy_.emplace_back(std::move(submission));
  } else {
    inbox_.emplace_back(std::move(submission));
  }
}

void LocalBackend::withdraw(core::Ticket ticket, const std::string& name) {
  withdrawn_.emplace_back(ticket, name);
}

std::optional<BootTime> LocalBackend::wake_at() const {
  core::Instant at = table_.next_due();
  if (context_.usage.holds > 0) at = std::min(at, last_write_ + anchor_period);
  if (ledger_.fault()) at = std::min(at, last_write_ + repair_period);
  if (!inbox_.empty() || !heavy_.empty() || !withdrawn_.empty()) at = now();
  return at == core::never ? std::nullopt : std::optional(time_.boot_time(at));
}

void LocalBackend::turn(agent::Sink& sink) {
  const bool stepped = read_clocks();
  exited_ = host_.take_exited();
  admit();
  repair_if_due();

  const core::Usage usage = context_.usage;
  const std::int64_t seq = next_seq_;
  decide_all();
  const bool anchor_due = stepped || (usage.holds > 0 && now() >= last_write_ + anchor_period);
  if (!ledger_.fault() && (anchor_due || !outcome_.changes.empty()) && !commit()) {
    // Take it all back and decide again, now refusing every change. The tokens stay spent.
    table_.undo();
    context_.usage = {context_.usage.next_token, usage.holds, usage.waiters};
    next_seq_ = seq;
    const auto waiters = refuse_doubtful();
    decide_all();
    for (const core::Ticket ticket : waiters)
      outcome_.answers.push_back({ticket, *context_.frozen});
  }
  if (ledger_.fault()) ledger_.defer(outcome_.changes);
  bindings_.prune(table_);
  table_.accept();
  deliver(sink);
}

/// A failed commit may come back after a crash. So whoever it changed something for gets `storage`,
/// and never the firm `busy` or `not_held` that deciding again might give. Returns the waiters
/// among them, which leave their queues.
std::vector<core::Ticket> LocalBackend::refuse_doubtful() {
  std::map<core::Ticket, std::string> doubtful;
  for (const auto& [ticket, result] : outcome_.answers) {
    if (const auto* hold = std::get_if<HoldInfo>(&result)) doubtful.emplace(ticket, hold->name);
  }
  for (std::size_t i = 0; i < decided_; ++i) {
    auto& [ticket, caller, body] = inbox_[i].submission;
    const bool resumes = std::get_if<Resume>(std::get_if<Request>(&body)) != nullptr;
    if (doubtful.erase(ticket) > 0 || resumes) body = *ledger_.fault();
  }
  std::vector<core::Ticket> waiters;
  for (const auto& [ticket, name] : doubtful) {
    withdraw(ticket, name);
    waiters.push_back(ticket);
  }
  return waiters;
}

/// Drops the requests of those who have gone, and lets one heavy request in.
void LocalBackend::admit() {
  if (!withdrawn_.empty()) {
    std::unordered_set<core::Ticket> tickets;
    for (const auto& [ticket, name] : withdrawn_) tickets.insert(ticket);
    const auto gone = [&](const Queued& queued) {
      return tickets.contains(queued.submission.ticket);
    };
    std::erase_if(inbox_, gone);
    std::erase_if(heavy_, gone);
  }
  if (heavy_.empty()) return;
  inbox_.push_back(std::move(heavy_.front()));
  heavy_.pop_front();
}

void LocalBackend::repair_if_due() {
  if (!ledger_.fault()) return;
  if (now() < last_write_ + repair_period &&
      std::none_of(inbox_.begin(), inbox_.end(),
                   [](const Queued& q) { return asks_for_change(q.submission); })) {
    return;
  }
  ledger_.repair(head());
  read_clocks();  // a sick disk may have taken long
  last_write_ = now();
}

void LocalBackend::decide_all() {
  outcome_.answers.clear();
  outcome_.changes.clear();
  parked_.clear();
  after_commit_.clear();
  context_.frozen = ledger_.fault();
  context_.cramped = !ledger_.fault() && !inbox_.empty() && ledger_.store().cramped();

  // Those who have gone leave before anything is handed over.
  Table::Map& locks = table_.all();
  for (const auto& [ticket, name] : withdrawn_) {
    if (const auto entry = locks.find(name); entry != locks.end()) edit(entry).withdraw(ticket);
  }
  for (const core::Process process : exited_) {
    for (const std::string& name : bindings_.locks_of(process))
      edit(table_.find_or_add(name)).process_exited(process);
  }
  for (const auto entry : table_.due_by(now(), sweeps_per_turn)) table_.edit(entry);
  for (const Table::Edit& edited : table_.edits()) edit(edited.entry).settle();

  std::size_t work = 0;
  for (decided_ = 0; decided_ < inbox_.size() && work < work_per_turn; ++decided_) {
    work += decide(inbox_[decided_]);
  }
  number_changes();
}

void LocalBackend::number_changes() {
  for (core::Change& change : outcome_.changes) change.event.seq = next_seq_++;
}

bool LocalBackend::commit() {
  last_write_ = now();
  const BootTime start = host_.read_clocks().boot;
  if (!ledger_.commit(outcome_.changes, head())) return false;
  core::count_commit(counters_, host_.read_clocks().boot - start);
  return true;
}

void LocalBackend::deliver(agent::Sink& sink) {
  for (const core::Change& change : outcome_.changes) {
    core::count(counters_, change.event.kind);
    event_log_.note(change.event, now());
  }
  for (const auto& [place, result] : after_commit_) outcome_.answers[place].result = result();
  for (const core::Ticket ticket : parked_) sink.parked(ticket);
  // Answers first: a watch that began in this turn then misses none of its events.
  for (core::Answer& answer : outcome_.answers) sink.answer(answer.ticket, answer.result);
  for (const core::Change& change : outcome_.changes) sink.publish(change.event);
  inbox_.erase(inbox_.begin(), inbox_.begin() + static_cast<std::ptrdiff_t>(decided_));
  withdrawn_.clear();
}

}  // namespace nodelock::local
