#include "agent/fleet/core/fleet.h"

#include "agent/core/tally.h"
#include "protocol/base/text.h"

namespace nodelock::fleet {
namespace {

/// A finished session is kept for its last snapshot, which may save the next one a read.
constexpr std::size_t most_finished = 32;
constexpr std::size_t most_being_tidied = 4;
/// No request has this ticket. It stands for the agent's own sweep, which gets no answer.
constexpr core::Ticket own_ticket = 0;

/// A dry run depends only on this agent's rules, so it needs no call.
Result dry_run(const core::Rules& rules, const core::Caller& caller, const Acquire& request) {
  core::Lock lock;
  core::Context context{.rules = rules, .fleet = true};
  core::Outcome outcome;
  core::Decision(request.name, lock, context, outcome).decide(1, caller, request);
  return outcome.answers.front().result;
}

Error only_local(std::string_view what) {
  return {.code = Code::invalid,
          .message = format("{} is not available for fleet locks, only for a node's own", what)};
}

}  // namespace

Fleet::Fleet(store::Store& store, const core::Rules& rules, const core::Node& node,
             Millis keep_ended)
    : store_(store),
      self_{rules, std::make_shared<core::Node>(node), keep_ended, store.record_bytes()},
      tidier_(keep_ended, node.agent) {
  counters_.fleet = true;
  counters_.commits_within.resize(commit_bounds.size());
}

Session& Fleet::session(const std::string& name) {
  return sessions_.try_emplace(name, name, self_.node->agent).first->second;
}

/// Returns the answer to a request that needs no call.
std::optional<Result> Fleet::answer_at_once(const core::Caller& caller,
                                            const Request& request) const {
  const bool changes_notes =
      std::holds_alternative<Post>(request) || std::holds_alternative<Unpost>(request);
  if (!caller.admin && (changes_notes || on_behalf_of(request))) {
    return Error{
        .code = Code::denied,
        .message = "only root or the fleet agent's user may give this order; run it with sudo"};
  }
  const auto* acquire = std::get_if<Acquire>(&request);
  if (acquire == nullptr) return std::nullopt;
  if (acquire->pid) return only_local("binding to a process (--pid)");
  if (acquire->this_boot) return only_local("binding to a boot (--this-boot)");
  if (acquire->dry_run == true) return dry_run(self_.rules, caller, *acquire);
  return std::nullopt;
}

void Fleet::submit(core::Ticket ticket, core::Caller caller, const Request& request, BootTime now) {
  caller.party.node = self_.node;
  if (auto result = answer_at_once(caller, request))
    return effects_.answers.push_back({ticket, std::move(*result)});
  // No node's id has a tab.
  if (const auto guest = on_behalf_of(request))
    caller.party = {std::make_shared<core::Node>(core::Node{"guest\t" + *guest, *guest})};
  admission_.add({ticket, caller, request, now});
}

void Fleet::withdraw(core::Ticket ticket, const std::string& name, BootTime now) {
  if (admission_.settle(ticket)) return;
  if (!name.empty()) return session(name).handle(Session::Withdrawn{ticket}, now);
  scans_.erase(ticket);
  errands_.erase(ticket);
  store_.send({{store::Channel::Kind::request, "", ticket}}, now);
}

/// Returns whether any request was admitted.
bool Fleet::admit(BootTime now) {
  bool any = false;
  for (; auto asked = admission_.next(now); any = true) begin(std::move(*asked), now);
  return any;
}

void Fleet::begin(Asked asked, BootTime now) {
  const core::Ticket ticket = asked.ticket;
  const bool urgent = is_urgent(asked.caller, asked.request);
  if (auto refusal = quota_.check(asked, now)) return answer(ticket, *refusal, now);
  const auto scan = [&](const std::optional<List>& list) {
    scans_.try_emplace(ticket, ticket, urgent, list, counters_, now);
  };
  const Errand::Origin origin{ticket, urgent, asked.caller.party.uid, *self_.node, now};
  std::visit(Overloaded{[&](const List& list) { scan(list); },
                        [&](const GetStats&) { scan(std::nullopt); },
                        [&](const History&) { answer(ticket, only_local("history"), now); },
                        [&](const Watch&) { answer(ticket, only_local("watch"), now); },
                        [&]<class Other>(const Other& request) {
                          if constexpr (Other::scope == Scope::read_lock ||
                                        Other::scope == Scope::change_lock) {
                            session(request.name).handle(asked, now);
                          } else {
                            errands_[ticket] = errand_for(request, origin);
                          }
                        }},
             asked.request);
}

/// Returns whether it has begun anything.
bool Fleet::tidy_up(BootTime now) {
  bool any = tidier_.take_sweep(now) &&
             scans_.try_emplace(own_ticket, own_ticket, false, std::nullopt, Stats{}, now).second;
  std::erase_if(being_tidied_, [&](const std::string& name) {
    return !sessions_.contains(name) || sessions_.at(name).is_at_rest();
  });
  while (being_tidied_.size() < most_being_tidied && tidier_.next_due() <= now) {
    const std::string name = *tidier_.take_due(now);
    being_tidied_.insert(name);
    session(name).handle(Session::Outdated{}, now);
    any = true;
  }
  return any;
}

void Fleet::route(const store::Channel& channel, store::Reply reply, BootTime now) {
  if (channel.kind != store::Channel::Kind::request) {
    sessions_.at(channel.name).handle(Session::Replied{channel.kind, std::move(reply)}, now);
  } else if (const auto scan = scans_.find(channel.ticket); scan != scans_.end()) {
    scan->second.handle(std::move(reply), now);
  } else {
    errands_.at(channel.ticket)->handle(std::move(reply), now);
  }
}

Effects Fleet::advance(BootTime now) {
  for (auto& [channel, reply] : store_.take_replies(now)) route(channel, std::move(reply), now);
  admit(now);
  store::Needs needs = advance_all(now);
  // What has just been finished may have made room for more.
  while (admit(now) || tidy_up(now)) needs = advance_all(now);

  if (being_tidied_.size() < most_being_tidied) needs.wake_by(tidier_.next_due());
  effects_.wake_at = std::min({needs.wake_at, tidier_.next_sweep(), store_.keep_up(needs, now)});
  return std::exchange(effects_, {});
}

store::Needs Fleet::advance_all(BootTime now) {
  Situation situation{now, self_, store_.facts(now)};
  store::Needs needs;
  const auto take = [&](Output output) {
    needs.add(output.needs);
    const bool has_called = !output.calls.empty();
    carry_out(std::move(output), now);
    if (has_called) situation.store.next_token = store_.next_token();
  };

  for (auto& [ticket, scan] : scans_) take(scan.advance(situation, now >= read_only_until_));
  std::erase_if(scans_, [](const auto& entry) { return entry.second.finished(); });
  for (auto& [ticket, errand] : errands_) take(errand->advance(situation));
  std::erase_if(errands_, [](const auto& entry) { return entry.second->finished(); });
  std::size_t finished = 0;
  for (auto& [name, each] : sessions_) {
    take(each.advance(situation, last_write_));
    finished += each.finished() ? 1 : 0;
  }
  if (finished > most_finished)
    std::erase_if(sessions_, [](const auto& entry) { return entry.second.finished(); });
  return needs;
}

void Fleet::carry_out(Output output, BootTime now) {
  for (const store::Outbound& call : output.calls) store_.send(call, now);
  for (const Output::Commit& commit : output.commits) {
    core::count_commit(counters_, commit.took);
    for (const std::uint32_t uid : commit.users) quota_.charge(uid, commit.bytes);
  }
  for (core::Answer& each : output.answers) answer(each.ticket, std::move(each.result), now);
  for (const auto& [ticket, lacks_time] : output.unanswered)
    answer(ticket, store_.unavailable(lacks_time), now);
  for (const core::Ticket ticket : output.parked) {
    admission_.settle(ticket);
    effects_.parked.push_back(ticket);
  }
  for (core::Change& change : output.changes) {
    core::count(counters_, change.event.kind);
    if (core::ends_hold(change.event.kind)) quota_.forget(change.event.uid, change.event.token);
    effects_.changes.push_back(std::move(change));
  }

  for (const auto& [name, at] : output.tidy_at) tidier_.plan(name, at);
  for (const std::string& name : output.outdated) session(name).handle(Session::Outdated{}, now);
  if (output.was_refused_a_write) read_only_until_ = now + request_timeout;
  effects_.rarities.insert(effects_.rarities.end(), output.rarities.begin(), output.rarities.end());
}

void Fleet::answer(core::Ticket ticket, Result result, BootTime now) {
  if (ticket == own_ticket) return;
  admission_.settle(ticket);
  if (const auto* hold = std::get_if<HoldInfo>(&result)) quota_.learn(*hold, now);
  effects_.answers.push_back({ticket, std::move(result)});
}

}  // namespace nodelock::fleet
