#include "cli/fleetlock/slots.h"

#include "cli/rollout/board/board.h"
#include "protocol/base/text.h"
#include "protocol/os/system.h"
#include "protocol/program/log.h"

namespace nodelock::fleetlock {
namespace {

using rollout::Cause;
using rollout::NodeState;

constexpr const char* owner = "fleetlock";
constexpr const char* reason = "a FleetLock client asked to reboot";
/// A node that was refused asks again in about five minutes.
constexpr Millis silent_after = 30min;

class SlotRequest {
 public:
  SlotRequest(const rollout::SlotSettings& settings, const Call& call)
      : settings_(settings),
        call_(call),
        lock_(settings.lock_of(call.group.name)),
        board_({settings.fleet_socket, default_agent_timeout}) {}

  HttpResponse take_slot();
  HttpResponse free_slot();

 private:
  Selector own_hold() const { return {.owner = owner, .on_behalf_of = call_.id}; }
  HttpResponse turn_away(const Error& error);
  void report(NodeState state, std::optional<Cause> cause = {}, const std::string& detail = "");
  template <class Post>
  void inform(Post post);

  const rollout::SlotSettings& settings_;
  const Call& call_;
  std::string lock_;
  rollout::Board board_;
};

/// The board only informs, so a failure to post changes no answer.
template <class Post>
void SlotRequest::inform(Post post) {
  try {
    post(format("fleetlock:{}", call_.id));
  } catch (const Failure& failure) {
    log(Priority::warning, format("cannot report on {}: {}", call_.id, failure.what()));
  }
}

void SlotRequest::report(NodeState state, std::optional<Cause> cause, const std::string& detail) {
  const rollout::Row row{.node = call_.id,
                         .lock = settings_.lock,
                         .groups = {call_.group.name},
                         .state = state,
                         .cause = cause,
                         .detail = detail,
                         .owner = state == NodeState::rebooting ? owner : "",
                         .fleetlock = true};
  inform([&](const std::string& id) {
    board_.post(row, cause ? std::optional(silent_after) : std::nullopt, id);
  });
}

HttpResponse SlotRequest::turn_away(const Error& error) {
  if (error.code == Code::busy) {
    report(NodeState::deferred, Cause::slot, format("{} has no free slot", call_.group.name));
    return refusal(409, "busy", error.message);
  }
  if (error.code == Code::halted) {
    // The row is not renewed for minutes after a resume, so it must not claim that there is a halt.
    report(NodeState::deferred, Cause::slot, format("{} was halted when it last asked", lock_));
    return refusal(409, "halted", error.message);
  }
  log(Priority::warning, format("cannot serve {}: {}", call_.id, error.message));
  return outcome_unknown(error.code) ? refusal(503, "unavailable", error.message)
                                     : refusal(500, "misconfigured", error.message);
}

/// A pause and a halt also stop a node that has its slot already, and asks again.
HttpResponse SlotRequest::take_slot() {
  const rollout::FleetOrders orders = board_.orders_for({call_.group.name});
  if (orders.error) return turn_away(*orders.error);
  if (!orders.pause.empty()) {
    report(NodeState::deferred, Cause::pause, orders.pause);
    return refusal(409, "paused", orders.pause);
  }
  Client& agent = board_.client();
  const Reply reply = agent.call(Acquire{.name = lock_,
                                         .owner = owner,
                                         .ttl = settings_.lock_ttl,
                                         .reason = reason,
                                         .slots = call_.group.slots,
                                         .on_expiry = settings_.on_expiry,
                                         .on_behalf_of = call_.id});
  if (reply.error) return turn_away(*reply.error);
  const auto hold = reply.get<HoldInfo>();
  if (hold.created == true) {
    log(Priority::info, format("{} has a slot of {}, with token {}", call_.id, lock_, hold.token));
  } else if (const Reply lock = agent.call(Status{lock_}); lock.error) {
    return turn_away(*lock.error);
  } else if (hold.remaining == 0ms) {
    return refusal(409, "busy", "this node's slot has reached its deadline");
  }
  report(NodeState::rebooting);
  return {};
}

HttpResponse SlotRequest::free_slot() {
  Client& agent = board_.client();
  const Reply found = agent.call(Status{lock_, own_hold()});
  // A conflict means that only other nodes have a slot.
  if (found.error && !found.is(Code::not_held) && !found.is(Code::conflict))
    return turn_away(*found.error);
  // The row is posted before the release. Otherwise the node would look lost.
  report(NodeState::idle);
  if (found.error) return {};
  const HoldInfo hold = found.get<LockStatus>().holds.at(0);
  if (hold.releasing) return {};

  const Reply reply = agent.release({.name = lock_,
                                     .which = {.token = hold.token},
                                     .after = settings_.release_delay,
                                     .reason = "back in a steady state"});
  if (reply.error && !reply.is(Code::not_held)) return turn_away(*reply.error);
  log(Priority::info, format("{} has given back its slot of {}", call_.id, lock_));
  const rollout::PastAttempt attempt{.number = hold.token,
                                     .reason = reason,
                                     .began = hold.acquired,
                                     .ended = std::max(wall_now(), hold.acquired)};
  inform([&](const std::string& id) {
    board_.post(rollout::NodeAttempt{call_.id, {call_.group.name}, attempt}, id);
  });
  return {};
}

}  // namespace

HttpResponse serve(const rollout::SlotSettings& settings, const Call& call) {
  try {
    SlotRequest request(settings, call);
    return call.kind == Call::Kind::pre_reboot ? request.take_slot() : request.free_slot();
  } catch (const std::exception& failure) {
    log(Priority::warning, format("cannot serve {}: {}", call.id, failure.what()));
    return refusal(503, "unavailable", failure.what());
  }
}

}  // namespace nodelock::fleetlock
