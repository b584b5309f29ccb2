// What the node's backend does with one request, within a turn.
#include <algorithm>

#include "agent/core/lister.h"
#include "agent/core/tally.h"
#include "agent/local/local_backend.h"
#include "protocol/os/system.h"

namespace nodelock::local {
namespace {

/// How many holds and waiters `result` shows.
std::size_t items_in(const Result& result) {
  return std::visit(
      Overloaded{[](const LockStatus& s) { return s.holds.size() + s.waiters.size(); },
                 [](const HoldPage& page) { return page.holds.size(); },
                 [](const Error& error) { return error.holds ? error.holds->size() : 0; },
                 [](const auto&) { return std::size_t{0}; }},
      result);
}

}  // namespace

/// Returns how much work it was, in units of one simple request.
std::size_t LocalBackend::decide(Queued& queued) {
  auto& [ticket, caller, body] = queued.submission;
  const std::size_t answers = outcome_.answers.size();
  const std::size_t changes = outcome_.changes.size();
  const auto answer = [&](Result result) {
    outcome_.answers.push_back({ticket, std::move(result)});
  };

  const auto* acquire = std::get_if<Acquire>(std::get_if<Request>(&body));
  if (acquire != nullptr && acquire->pid && !queued.process) {
    try {
      queued.process =
          bindings_.bind(caller, static_cast<std::int32_t>(*acquire->pid), acquire->name);
    } catch (const Failure& failure) {
      body = failure.error();
    }
  }

  const auto answer_after_commit = [&](std::function<Result()> result) {
    after_commit_.emplace_back(answers, std::move(result));
    answer(Error{});
  };
  if (const auto* request = std::get_if<Request>(&body)) {
    std::visit(
        Overloaded{
            [&](const AboutOneLock auto& r) { decide_on_lock(queued, r.name, *request); },
            [&](const List& r) { answer(list(r)); }, [&](const Watch& r) { answer(Named{r.name}); },
            [&](const Ping&) { answer(Pong{std::string(version)}); },
            [&](const History& r) { answer_after_commit([this, &r] { return ledger_.page(r); }); },
            [&](const GetStats&) { answer_after_commit([this] { return stats(); }); }},
        *request);
  } else {
    answer(std::get<Error>(body));
  }
  const std::size_t shown =
      outcome_.answers.size() > answers ? items_in(outcome_.answers.back().result) : 0;
  return 1 + shown + outcome_.changes.size() - changes;
}

void LocalBackend::decide_on_lock(const Queued& queued, const std::string& name,
                                  const Request& request) {
  const auto& [ticket, caller, body] = queued.submission;
  if (std::holds_alternative<Status>(request)) {
    // Unless something is due, a status changes nothing, and needs no copy to undo.
    const auto entry = table_.all().find(name);
    core::Lock absent;
    core::Lock& lock = entry == table_.all().end() ? absent : entry->second.lock;
    if (lock.due() > now()) {
      core::Decision(name, lock, context_, outcome_).decide(ticket, caller, request);
      return;
    }
  }
  const auto answers = std::ssize(outcome_.answers);
  edit(table_.find_or_add(name))
      .decide(ticket, caller, request, queued.process.value_or(core::Process{}));
  if (std::none_of(outcome_.answers.begin() + answers, outcome_.answers.end(),
                   [&](const core::Answer& answer) { return answer.ticket == ticket; })) {
    parked_.push_back(ticket);
  }
}

HoldPage LocalBackend::list(const List& request) {
  core::Lister lister(request);
  Table::Map& locks = table_.all();
  for (auto entry = locks.lower_bound(lister.first_name());
       entry != locks.end() && lister.wants(entry->first); ++entry) {
    if (entry->second.lock.due() <= now()) edit(entry).settle();
    if (!lister.add({entry->first, entry->second.lock, context_.moment})) break;
  }
  return lister.take();
}

Stats LocalBackend::stats() {
  Stats stats = counters_;
  stats.storage_errors = ledger_.failures();
  for (const auto& [name, entry] : table_.all())
    core::add_gauges(stats, {name, entry.lock, context_.moment});
  return stats;
}

}  // namespace nodelock::local
