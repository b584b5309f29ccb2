#include "tests/sim/machine/agent.h"

#include "agent/core/lister.h"

namespace nodelock::sim {

LockAgent::LockAgent(const LockAgent& other)
    : rules(other.rules),
      fleet_(other.fleet_),
      now_(other.now_),
      usage_(other.usage_),
      last_ticket_(other.last_ticket_),
      endings_(other.endings_) {
  for (const auto& [name, lock] : other.locks_) {
    locks_[name].halt = lock.halt;
    for (const core::Hold& hold : lock.holds) locks_[name].holds.add(hold);
  }
}

void LockAgent::decide(const std::string& name, const std::function<void(core::Decision&)>& work) {
  const auto recall = [&](const std::string& lock, const Selector& which, const core::Party&) {
    return core::last_ending(endings_, lock, which, 0);
  };
  core::Context context{.rules = rules,
                        .recall = recall,
                        .moment = {core::Instant{now_}},
                        .usage = usage_,
                        .fleet = fleet_};
  core::Outcome outcome;
  core::Decision decision(name, locks_[name], context, outcome);
  work(decision);
  usage_ = context.usage;
  for (core::Answer& answer : outcome.answers) answers_[answer.ticket] = std::move(answer.result);
  for (const core::Change& change : outcome.changes) {
    changes_ += change.event.kind != EventKind::renewed ? 1 : 0;
    if (core::ends_hold(change.event.kind)) endings_.push_back(change);
  }
  if (endings_.size() > 32) endings_.erase(endings_.begin(), endings_.end() - 16);
}

void LockAgent::advance(Micros now) {
  while (due() <= now) {
    now_ = std::max(now_, due());
    for (const auto& [name, lock] : locks_)
      decide(name, [](core::Decision& decision) { decision.settle(); });
  }
  now_ = now;
}

void LockAgent::enforce_limits() {
  for (const auto& entry : locks_) {
    const core::Holds& holds = entry.second.holds;
    decide(entry.first, [&](core::Decision& decision) {
      for (auto next = holds.begin(); next != holds.end();) decision.enforce_limits(*next++);
      decision.settle();
    });
  }
}

HoldPage LockAgent::list(const List& request) const {
  core::Lister lister(request);
  for (const auto& [name, lock] : locks_) {
    if (lister.wants(name)) lister.add({name, lock, {core::Instant{now_}}, fleet_}, 0);
  }
  return lister.take();
}

Micros LockAgent::due() const {
  core::Instant first = core::never;
  for (const auto& [name, lock] : locks_) first = std::min(first, lock.due());
  return first.time_since_epoch();
}

core::Ticket LockAgent::submit(std::size_t node, const Request& request) {
  validate(request);
  core::Caller caller{.admin = true};
  const std::string id = std::to_string(node);
  if (fleet_) caller.party.node = std::make_shared<core::Node>(core::Node{id, id});
  const core::Ticket ticket = ++last_ticket_;
  decide(*lock_name(request),
         [&](core::Decision& decision) { decision.decide(ticket, caller, request); });
  return ticket;
}

std::optional<Result> LockAgent::take_answer(core::Ticket ticket) {
  auto answer = answers_.extract(ticket);
  return answer ? std::optional(std::move(answer.mapped())) : std::nullopt;
}

void LockAgent::withdraw(core::Ticket ticket, const std::string& name) {
  decide(name, [&](core::Decision& decision) {
    decision.withdraw(ticket);
    decision.settle();
  });
  answers_.erase(ticket);
}

}  // namespace nodelock::sim
