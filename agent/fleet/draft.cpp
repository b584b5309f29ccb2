#include "agent/fleet/draft.h"

#include <algorithm>

#include "protocol/base/text.h"

namespace nodelock::fleet {
namespace {

constexpr std::size_t most_endings = 16;
/// Longer than any request stays unanswered.
constexpr Micros mark_memory = 15s;
/// Agents act on a deadline in the order of their waiters, so that one write serves them all.
constexpr Micros stagger = 10ms;

std::optional<core::Change> recall(const Record& record, const std::string& name,
                                   const Selector& which, const core::Party& party) {
  for (auto ending = record.endings.rbegin(); ending != record.endings.rend(); ++ending) {
    core::Change change = ending->change;
    change.event.name = name;
    change.event.at = WallTime{change.at.time_since_epoch()};
    if (core::is_ending_of(change.event, name, which, party.uid) &&
        (!which.owner || ending->node == party.node->id))
      return change;
  }
  return std::nullopt;
}

/// Adds the endings among `changes` that the record does not have yet.
void remember(Record& record, const core::Lock& before, const std::vector<core::Change>& changes,
              std::size_t& seen) {
  for (; seen < changes.size(); ++seen) {
    if (!core::ends_hold(changes[seen].event.kind)) continue;
    const core::Hold* hold = before.find(changes[seen].event.token);
    Ending& ending = record.endings.emplace_back(
        Ending{changes[seen],
               hold != nullptr && hold->terms.party.node ? hold->terms.party.node->id : ""});
    if (ending.change.event.kind != EventKind::revoked) ending.change.event.reason.clear();
  }
}

void forget_old(Record& record, core::Instant now, Millis keep_ended) {
  auto& endings = record.endings;
  if (endings.size() > most_endings) endings.erase(endings.begin(), endings.end() - most_endings);
  std::erase_if(endings, [&](const Ending& ending) { return ending.change.at + keep_ended < now; });
  std::erase_if(record.marks, [&](const Mark& mark) { return mark.at + mark_memory < now; });
}

core::Instant next_due(const core::Lock& lock, std::uint64_t agent, Micros doubt) {
  const auto is_own = [&](const core::Waiter& waiter) { return waiter.agent == agent; };
  const auto place =
      std::find_if(lock.waiters.begin(), lock.waiters.end(), is_own) - lock.waiters.begin();
  core::Instant due = lock.due(doubt);
  if (due != core::never) due += place * stagger;
  for (const core::Waiter& waiter : lock.waiters)
    due = is_own(waiter) ? std::min(due, waiter.give_up) : due;
  for (const core::Observer& observer : lock.observers) due = std::min(due, observer.give_up);
  return due;
}

}  // namespace

Draft make_draft(const std::string& name, const Snapshot& snapshot, const Identity& self,
                 FleetTime time, Token next_token, const std::vector<const Asked*>& requests,
                 const std::set<core::Ticket>& withdrawn) {
  const core::Lock& before = snapshot.record.lock;
  Draft draft{.record = snapshot.record};
  core::Lock& lock = draft.record.lock;
  std::size_t remembered = 0;
  core::Context context{
      .rules = self.rules,
      .recall =
          [&](const std::string&, const Selector& which, const core::Party& party) {
            remember(draft.record, before, draft.outcome.changes, remembered);
            return recall(draft.record, name, which, party);
          },
      .moment = {time.now},
      .doubt = time.doubt,
      .usage = {next_token, lock.holds.size(), lock.waiters.size()},
      .agent = self.agent};
  core::Decision decision(name, lock, context, draft.outcome);
  for (const core::Ticket ticket : withdrawn) decision.withdraw(ticket);
  if (const auto& agents = snapshot.agents) {
    decision.withdraw_unless(
        [&](std::uint64_t agent) { return agent == self.agent || agents->contains(agent); });
  }
  decision.enforce_limits();
  decision.settle();

  std::set<core::Ticket> queued;
  for (const core::Waiter& waiter : before.waiters) queued.insert(waiter.ticket);
  for (const Asked* asked : requests) {
    if (queued.contains(asked->ticket)) continue;
    Request request = asked->request;
    if (Millis* wait = wait_of(request); wait != nullptr && *wait != wait_forever) {
      *wait = std::max(*wait - to_millis(time.boot_time(time.now) - asked->arrived), 0ms);
    }
    if (std::holds_alternative<Acquire>(request) &&
        snapshot.bytes >= limits::share(limits::fleet_record_bytes, asked->caller.admin)) {
      draft.outcome.answers.push_back(
          {asked->ticket,
           Error{.code = Code::limit,
                 .message = format("{} has as many holders and waiters as fit in one key of etcd",
                                   name)}});
    } else {
      decision.decide(asked->ticket, asked->caller, request);
    }
  }

  draft.next_token = context.usage.next_token;
  draft.due = next_due(lock, self.agent, time.doubt);
  draft.has_own_waiters =
      std::any_of(lock.waiters.begin(), lock.waiters.end(),
                  [&](const core::Waiter& waiter) { return waiter.agent == self.agent; });
  lock.observers.clear();
  remember(draft.record, before, draft.outcome.changes, remembered);
  forget_old(draft.record, time.now, self.keep_ended);
  draft.changed = !draft.outcome.changes.empty() || encode(lock) != encode(before) ||
                  (snapshot.revision != 0 && draft.record.empty());
  return draft;
}

}  // namespace nodelock::fleet
