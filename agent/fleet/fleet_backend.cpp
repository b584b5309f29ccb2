#include "agent/fleet/fleet_backend.h"

#include "agent/core/tally.h"
#include "protocol/base/text.h"
#include "protocol/os/system.h"

namespace nodelock::fleet {
namespace {

/// A finished session is kept for its last view of the record, which may save the next a read.
constexpr std::size_t most_finished = 32;

Error only_local(std::string_view what) {
  return {.code = Code::invalid,
          .message = format("{} is not available for fleet locks, only for a node's own", what)};
}

}  // namespace

FleetBackend::FleetBackend(agent::Loop& loop, const core::Rules& rules,
                           const FleetSettings& settings, const Logger& log)
    : shared_{.self = {rules, (random_number() >> 2U) | 1U, settings.keep_ended},
              .keys = {settings.prefix},
              .etcd = {loop, settings.etcd, log},
              .tokens = {.next = settings.first_token}},
      node_(std::make_shared<core::Node>(settings.node)),
      event_log_(log) {
  shared_.counters.commits_within.resize(commit_bounds.size());
}

Session& FleetBackend::session(const std::string& name) {
  return sessions_.try_emplace(name, shared_, name).first->second;
}

void FleetBackend::survey(core::Ticket ticket, const Survey::Subject& request) {
  surveys_.emplace_back(shared_, ticket, request,
                        [this](const std::string& name) { session(name).refresh(); });
}

void FleetBackend::submit(agent::Submission&& submission) {
  auto& [ticket, caller, body] = submission;
  shared_.now = boot_now();
  const auto refuse = [&](const Error& error) {
    shared_.outcome.answers.push_back({ticket, error});
  };
  if (const auto* error = std::get_if<Error>(&body)) return refuse(*error);

  caller.party.node = node_;
  const auto decide = [&](const AboutOneLock auto& r) {
    session(r.name).submit({ticket, caller, r, shared_.now});
  };
  std::visit(Overloaded{decide,
                        [&](const Acquire& r) {
                          if (r.pid) return refuse(only_local("binding to a process (--pid)"));
                          if (r.this_boot)
                            return refuse(only_local("binding to a boot (--this-boot)"));
                          decide(r);
                        },
                        [&](const List& r) { survey(ticket, r); },
                        [&](const GetStats& r) { survey(ticket, r); },
                        [&](const Ping& r) { survey(ticket, r); },
                        [&](const History&) { refuse(only_local("history")); },
                        [&](const Watch&) { refuse(only_local("watch")); }},
             std::get<Request>(body));
}

void FleetBackend::withdraw(core::Ticket ticket, const std::string& name) {
  surveys_.remove_if([&](const Survey& each) { return each.ticket() == ticket; });
  if (!name.empty()) session(name).withdraw(ticket);
}

void FleetBackend::turn(agent::Sink& sink) {
  shared_.etcd.poll();
  shared_.clock.poll();
  shared_.presence.poll();
  shared_.time = shared_.clock.read();
  shared_.now = boot_now();

  // Nobody may ever ask about a lock again, so every agent looks through all of them now and then.
  if (shared_.time && shared_.now >= tidy_at_) {
    const Micros period = std::clamp<Micros>(shared_.self.keep_ended / 5, 1s, 1min);
    tidy_at_ = shared_.now + period / 2 + Micros(random_number() % period.count());
    survey(0, GetStats{});
  }
  surveys_.remove_if([](Survey& each) { return each.poll(); });
  std::size_t finished = 0;
  for (auto& [name, each] : sessions_) {
    if (!each.finished()) each.poll();
    finished += each.finished() ? 1 : 0;
  }
  if (finished > most_finished)
    std::erase_if(sessions_, [](const auto& entry) { return entry.second.finished(); });

  core::Outcome outcome = std::exchange(shared_.outcome, {});
  for (const core::Change& change : outcome.changes) {
    core::count(shared_.counters, change.event.kind);
    event_log_.note(change.event, core::Instant{shared_.now.time_since_epoch()});
  }
  for (const core::Ticket ticket : std::exchange(shared_.parked, {})) sink.parked(ticket);
  for (core::Answer& answer : outcome.answers) sink.answer(answer.ticket, answer.result);
}

std::optional<BootTime> FleetBackend::wake_at() const {
  std::optional<BootTime> first = shared_.time ? std::optional(tidy_at_) : std::nullopt;
  const auto consider = [&](std::optional<BootTime> at) {
    if (at && (!first || *at < *first)) first = at;
  };
  consider(shared_.etcd.wake_at());
  consider(shared_.clock.wake_at());
  consider(shared_.presence.wake_at());
  for (const Survey& each : surveys_) consider(each.wake_at());
  for (const auto& [name, each] : sessions_) consider(each.wake_at());
  return first;
}

}  // namespace nodelock::fleet
