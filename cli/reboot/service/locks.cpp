#include "cli/reboot/service/locks.h"

#include "protocol/base/text.h"
#include "protocol/os/system.h"

namespace nodelock::reboot {
namespace {

/// If the node's id has changed in its reboot, the agent takes the slot for another node's. The
/// owner is random, so it is this attempt's all the same, and its token is used.
Reply under_any_node_id(const Attempt& attempt, const std::function<Reply(const Selector&)>& call) {
  Reply reply = call({.owner = attempt.owner});
  return reply.is(Code::conflict) && reply.error->token ? call({.token = reply.error->token})
                                                        : reply;
}

}  // namespace

Client Locks::client(bool fleet) const {
  const Settings& settings = config_.line().settings;
  return {fleet ? settings.fleet_socket : settings.socket, settings.agent_timeout};
}

LockView Locks::look(const LockName& lock) const {
  LockView view;
  try {
    Client agent = client(lock.fleet);
    const Reply status = agent.call(Status{lock.name});
    view.error = status.error;
    if (!status.error) view.status = status.get<LockStatus>();
    if (!view.is_known()) return view;

    const Reply terms = agent.call(dry_run_of(config_.line().settings, lock));
    if (!terms.error) view.max_hold = terms.get<HoldInfo>().max_hold;
    if (terms.error && !is_too_new(*terms.error)) view.refusal = terms.error;
  } catch (const Failure& failure) {
    view.error = failure.error();
  }
  return view;
}

std::optional<HoldInfo> Locks::take(const Action& action, const Attempt& attempt,
                                    const Interruption& interruption) {
  const LockName& lock = action.locks.front();
  Client agent = client(lock.fleet);
  const auto granted =
      agent.call(request_of(config_.line().settings, action, attempt), interruption);
  if (!granted) return std::nullopt;
  const Reply reply = agent.with_known_deadline(*granted);
  auto hold = reply.get<HoldInfo>();

  kept_.remove_if([&](const Kept& kept) { return kept.lock == lock; });
  Kept& kept = kept_.emplace_back(Kept{lock, std::move(agent)});
  kept.renewer.emplace(kept.client, hold, reply.sent);
  return hold;
}

std::vector<HoldInfo> Locks::renew_all(Millis ttl) {
  std::vector<HoldInfo> holds;
  holds.reserve(kept_.size());
  for (Kept& kept : kept_) {
    const Renew request{kept.lock.name, {.token = kept.renewer->hold().token}, ttl};
    holds.push_back(client(kept.lock.fleet).ask(request));
    // A plain renewal would cut the hold back to its own TTL.
    if (holds.back().ttl < ttl) kept.renewer->renew_for(ttl);
  }
  return holds;
}

void Locks::extend(const Action& action, const Attempt& attempt) const {
  Client agent = client(true);
  for (const LockName& lock : action.locks) {
    const Reply reply = under_any_node_id(attempt, [&](const Selector& which) {
      return agent.call(Renew{lock.name, which, action.span});
    });
    if (reply.error && !reply.is(Code::not_held)) throw Failure(*reply.error);
  }
}

bool Locks::release(const Action& action, const Attempt& attempt) {
  const LockName& lock = action.locks.front();
  kept_.remove_if([&](const Kept& kept) { return kept.lock == lock; });
  Client agent = client(lock.fleet);
  const auto release = [&](const Selector& which) {
    return agent.release(
        {.name = lock.name, .which = which, .after = action.span, .reason = action.subject});
  };
  const Reply reply =
      lock.fleet ? under_any_node_id(attempt, release) : release({.owner = attempt.owner});
  if (reply.error && !reply.is(Code::not_held)) throw Failure(*reply.error);
  return reply.error && reply.error->cause == EventKind::expired;
}

std::string Locks::lost() const {
  for (const Kept& kept : kept_) {
    if (std::string why = kept.renewer->why_unsafe(boot_now()); !why.empty()) return why;
  }
  return "";
}

std::vector<pollfd> Locks::descriptors() const {
  std::vector<pollfd> all;
  for (const Kept& kept : kept_) all.push_back(kept.renewer->descriptor());
  return all;
}

BootTime Locks::wake_at() const {
  BootTime first = BootTime::max();
  for (const Kept& kept : kept_) first = std::min(first, kept.renewer->wake_at());
  return first;
}

void Locks::step() {
  for (Kept& kept : kept_) kept.renewer->step();
}

}  // namespace nodelock::reboot
