#include "agent/fleet/core/fleet.h"

#include "agent/core/tally.h"
#include "agent/fleet/core/board.h"
#include "agent/fleet/core/lock_scan.h"

namespace nodelock::fleet {
namespace {

/// A finished session is kept for its last snapshot, which may save the next one a read.
constexpr std::size_t most_finished = 32;
constexpr Micros longest_tidy_period = 5min;
constexpr Micros warning_pause = 10s;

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

Fleet::Fleet(const core::Rules& rules, const FleetSettings& settings)
    : shared_(rules, settings), random_(settings.node.agent) {
  shared_.counters.commits_within.resize(commit_bounds.size());
}

void Fleet::submit(core::Ticket ticket, core::Caller caller, const Request& request, BootTime now) {
  shared_.now = now;
  caller.party.node = shared_.self.node;
  const auto refuse = [&](const Error& error) {
    shared_.effects.answers.push_back({ticket, error});
  };
  const auto decide = [&](const AboutOneLock auto& r) {
    session(r.name).handle(Asked{ticket, caller, r, now});
  };
  const auto scan = [&](const LockScan::Subject& subject) {
    multi_call_requests_.push_back(std::make_unique<LockScan>(
        shared_, ticket, subject,
        [this](const std::string& name) { session(name).handle(Session::Outdated{}); }));
  };
  const Error not_admin{
      .code = Code::denied,
      .message = "only root or the fleet agent's user may give this order; run it with sudo"};

  if (const auto guest = on_behalf_of(request)) {
    if (!caller.admin) return refuse(not_admin);
    // No node's id has a tab.
    caller.party = {std::make_shared<core::Node>(core::Node{"guest\t" + *guest, *guest})};
  }

  std::visit(
      Overloaded{
          decide,
          [&](const Acquire& r) {
            if (r.pid) return refuse(only_local("binding to a process (--pid)"));
            if (r.this_boot) return refuse(only_local("binding to a boot (--this-boot)"));
            if (r.dry_run != true) return decide(r);
            shared_.effects.answers.push_back({ticket, dry_run(shared_.self.rules, caller, r)});
          },
          [&](const List& r) { scan(r); }, [&](const GetStats& r) { scan(r); },
          [&](const Ping& r) { scan(r); }, [&](const History&) { refuse(only_local("history")); },
          [&](const Watch&) { refuse(only_local("watch")); },
          [&](const Post& r) {
            if (!caller.admin) return refuse(not_admin);
            multi_call_requests_.push_back(
                std::make_unique<Posting>(shared_, ticket, caller.party.uid, r));
          },
          [&](const Unpost& r) {
            if (!caller.admin) return refuse(not_admin);
            multi_call_requests_.push_back(std::make_unique<Unposting>(shared_, ticket, r));
          },
          [&](const ReadNotes& r) {
            multi_call_requests_.push_back(std::make_unique<NoteScan>(shared_, ticket, r));
          }},
      request);
}

void Fleet::withdraw(core::Ticket ticket, const std::string& name) {
  multi_call_requests_.remove_if([&](const auto& request) { return request->ticket() == ticket; });
  if (!name.empty()) session(name).handle(Session::Withdrawn{ticket});
}

void Fleet::receive(CallId id, kv::Reply reply, BootTime now) {
  shared_.now = now;
  has_fault_ = has_fault_ || reply.fault;
  shared_.link.receive(id, std::move(reply), now);
}

Effects Fleet::advance(BootTime now) {
  shared_.now = now;
  Needs needs;
  tidy_up(needs);
  multi_call_requests_.remove_if([&](const auto& request) {
    needs.add(request->advance());
    return request->finished();
  });
  std::size_t finished = 0;
  for (auto& [name, each] : sessions_) {
    needs.add(each.advance());
    finished += each.finished() ? 1 : 0;
  }
  if (finished > most_finished)
    std::erase_if(sessions_, [](const auto& entry) { return entry.second.finished(); });

  const bool someone_asks = !multi_call_requests_.empty() || finished < sessions_.size();
  if (someone_asks && shared_.link.is_stuck())
    needs.time = std::max(needs.time, TimePrecision::fresh);
  const BootTime wake_at =
      std::min({needs.wake_at, shared_.duplicates.step(), shared_.lease.keep(needs.lease, now),
                shared_.clock.probe(needs.time, now)});
  warn();

  Effects effects = std::exchange(shared_.effects, {});
  for (const core::Change& change : effects.changes)
    core::count(shared_.counters, change.event.kind);
  effects.calls = shared_.link.take_outgoing(now);
  effects.broken_off = shared_.link.take_broken_off();
  effects.wake_at = wake_at;
  return effects;
}

/// Nobody may ever ask about a lock again, so every agent looks through all of them now and then.
void Fleet::tidy_up(Needs& needs) {
  if (tidy_at_ && shared_.now >= *tidy_at_) submit(0, {}, GetStats{}, shared_.now);
  if (!tidy_at_ || shared_.now >= *tidy_at_) {
    const Micros period = std::min<Micros>(shared_.self.keep_ended, longest_tidy_period);
    tidy_at_ = shared_.now + period / 2 + Micros(random_() % period.count());
  }
  needs.add({*tidy_at_});
}

void Fleet::warn() {
  std::vector<std::string>& warnings = shared_.effects.warnings;
  if (shared_.duplicates.take_alarm()) {
    warnings.emplace_back(
        "another running agent has this node's id, as a cloned machine does; give each its own "
        "with --node");
  }
  if (std::exchange(has_fault_, false) && shared_.now >= quiet_until_) {
    quiet_until_ = shared_.now + warning_pause;
    warnings.push_back("etcd: " + shared_.cluster.trouble());
  }
}

}  // namespace nodelock::fleet
