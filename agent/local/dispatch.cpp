// What the node's backend does with one request, within a turn.
#include <algorithm>

#include "agent/core/lister.h"
#include "agent/local/local_backend.h"
#include "protocol/base/text.h"
#include "protocol/os/system.h"

namespace nodelock::local {
namespace {

/// A page of the history takes about as long as this much other work.
constexpr std::size_t history_work = 1024;
constexpr std::size_t process_lookup_work = 8;

Error only_in_a_fleet(std::string_view what) {
  return {
      .code = Code::invalid,
      .message = format("'{}' is only for nodelock-fleetd, and this is a node's own agent", what)};
}

}  // namespace

/// Returns false if the request has to come again, as Decision::decide() does.
bool LocalBackend::decide(Queued& queued) {
  agent::Submission& submission = queued.submission;
  const auto answer = [&](Result result) {
    context_.work += core::work_for(result);
    outcome_.answers.push_back({submission.ticket, std::move(result)});
    return true;
  };
  const auto answer_after_commit = [&](std::function<Result()> result) {
    after_commit_.emplace_back(outcome_.answers.size(), std::move(result));
    return answer(Error{});
  };

  if (const auto* acquire = std::get_if<Acquire>(queued.request());
      acquire != nullptr && acquire->pid && !queued.process) {
    context_.work += process_lookup_work;
    try {
      queued.process = bindings_.bind(submission.caller, static_cast<std::int32_t>(*acquire->pid),
                                      acquire->name);
    } catch (const Failure& failure) {
      submission.body = failure.error();
    }
  }
  if (queued.request() == nullptr) return answer(std::get<Error>(submission.body));
  if (on_behalf_of(*queued.request())) return answer(only_in_a_fleet("on_behalf_of"));
  return std::visit(
      Overloaded{[&](const AboutOneLock auto& r) { return decide_on_lock(queued, r.name); },
                 [&](const AboutNotes auto& r) { return answer(only_in_a_fleet(r.method)); },
                 [&](const List& r) { return answer(list(r)); },
                 [&](const Watch& r) { return answer(Named{r.name}); },
                 [&](const Ping&) { return answer(Pong{std::string(version)}); },
                 [&](const History& r) {
                   context_.work += history_work;
                   return answer_after_commit([this, r] { return writer_.page(r); });
                 },
                 [&](const GetStats&) { return answer_after_commit([this] { return stats(); }); }},
      *queued.request());
}

bool LocalBackend::decide_on_lock(Queued& queued, const std::string& name) {
  const core::Ticket ticket = queued.submission.ticket;
  const core::Caller& caller = queued.submission.caller;
  if (std::holds_alternative<Status>(*queued.request())) {
    // If nothing is due on the lock, `status` changes nothing, so the lock is not marked as edited.
    const auto entry = table_.all().find(name);
    core::Lock absent;
    core::Lock& lock = entry == table_.all().end() ? absent : entry->second.lock;
    if (lock.due() > now())
      return core::Decision(name, lock, context_, outcome_)
          .decide(ticket, caller, *queued.request());
  }
  const auto answers = std::ssize(outcome_.answers);
  if (!edit(table_.find_or_add(name))
           .decide(ticket, caller, *queued.request(), queued.process.value_or(core::Process{}))) {
    queued.process.reset();  // its binding does not outlast this turn
    return false;
  }
  if (std::none_of(outcome_.answers.begin() + answers, outcome_.answers.end(),
                   [&](const core::Answer& answer) { return answer.ticket == ticket; })) {
    parked_.push_back(ticket);
  }
  return true;
}

HoldPage LocalBackend::list(const List& request) {
  core::Lister lister(request);
  Table::Map& locks = table_.all();
  for (auto entry = locks.lower_bound(lister.first_name());
       entry != locks.end() && lister.wants(entry->first); ++entry) {
    const core::Lock& lock = entry->second.lock;
    if (lock.due() <= now()) edit(entry).settle();
    if (lock.unsettled) {
      lister.come_back_to(entry->first);
      break;
    }
    if (!lister.add({entry->first, lock, context_.moment}, lock.waiters().size())) break;
  }
  return lister.take();
}

Stats LocalBackend::stats() {
  Stats stats = counters_;
  stats.storage_errors = writer_.failures();
  stats.holds = static_cast<std::int64_t>(context_.usage.holds);
  stats.waiters = static_cast<std::int64_t>(context_.usage.waiters);
  stats.halted = static_cast<std::int64_t>(context_.usage.halts);
  if (const auto oldest = stats.holds > 0 ? writer_.oldest_grant() : std::nullopt)
    stats.oldest_hold = to_millis(now() - *oldest);
  return stats;
}

}  // namespace nodelock::local
