#include "protocol/client/hold_renewer.h"

#include "protocol/base/limits.h"
#include "protocol/base/text.h"
#include "protocol/os/system.h"

namespace nodelock {
namespace {

constexpr BootTime not_due = BootTime::max();
/// The renewer asks to be told of the hold's end only after this delay, which spares a short
/// command that request.
constexpr Micros observe_delay = 20ms;

}  // namespace

HoldRenewer::HoldRenewer(Client& client, HoldInfo hold, BootTime sent, Role role)
    : client_(client), role_(role) {
  accept(std::move(hold), sent);
}

BootTime HoldRenewer::certain_end(BootTime sent, Millis remaining) const {
  // A fleet's hold ends by other machines' clocks, which may run fast. It also lasts for a second
  // after its deadline.
  const Micros drift =
      hold_.node ? std::max<Micros>(remaining / (limits::fleet_drift_parts + 1) - 1s, 0s) : 0s;
  return std::min(sent + remaining - drift, limit_);
}

void HoldRenewer::accept(HoldInfo hold, BootTime sent) {
  hold_ = std::move(hold);
  deadline_ = certain_end(sent, hold_.remaining);
  // Often, so that most of the TTL is left to ride out an agent's restart.
  refresh_at_ = sent + std::max<Micros>(std::min(hold_.ttl / 5, hold_.remaining / 2), 10ms);
  observe_at_ = boot_now() + observe_delay;
  trouble_.clear();
  if (hold_.releasing) {
    lost_ = Error{.code = Code::not_held,
                  .message = format("hold {} on {} is releasing", hold_.token, hold_.name)};
  }
}

pollfd HoldRenewer::descriptor() const {
  const auto& connection = client_.connection();
  return {connection && !is_done() ? connection->fd() : -1, POLLIN, 0};
}

BootTime HoldRenewer::wake_at() const {
  if (is_done()) return not_due;
  return std::min(refresh_id_ ? not_due : refresh_at_, observe_id_ ? not_due : observe_at_);
}

std::string HoldRenewer::trouble() const {
  if (!trouble_.empty()) return trouble_;
  const bool capped = hold_.max_hold && hold_.deadline + 1ms >= hold_.acquired + *hold_.max_hold;
  return capped || deadline_ == limit_ ? "it has reached its max-hold"
                                       : "the agent did not answer in time";
}

void HoldRenewer::step() {
  auto& connection = client_.connection();
  try {
    while (connection && !is_done()) {
      const auto message = connection->receive();
      if (!message) break;
      if (refresh_id_ && message->id == refresh_id_) on_refresh(*message);
      if (observe_id_ && message->id == observe_id_) on_observed(*message);
    }
    if (wake_at() <= boot_now()) send_what_is_due();
  } catch (const Failure& failure) {
    trouble_ = format("no answer from the agent: {}", failure.what());
    connection.reset();
    refresh_id_.reset();
    observe_id_.reset();
    refresh_at_ = boot_now() + reconnect_pause;
    observe_at_ = not_due;
  }
}

void HoldRenewer::send_what_is_due() {
  auto& connection = client_.connection();
  if (!connection) connection.emplace(client_.socket());
  const BootTime now = boot_now();
  if (!refresh_id_ && refresh_at_ <= now) {
    const Selector which{.token = hold_.token};
    refresh_sent_ = now;
    refresh_id_ = connection->send(role_ == Role::renew ? Request(Renew{hold_.name, which})
                                                        : Status{hold_.name, which});
  }
  if (!observe_id_ && observe_at_ <= now) {
    observe_id_ = connection->send(
        Wait{.name = hold_.name,
             .token = hold_.token,
             .or_shortened = agent_reports_shortening_ ? std::optional(true) : std::nullopt});
  }
}

void HoldRenewer::on_observed(const Incoming& message) {
  observe_id_.reset();
  observe_at_ = not_due;
  if (message.kind == Incoming::Kind::result) {
    // The hold has ended, is releasing or was shortened. The next renewal finds out which, and
    // extends a hold that was shortened.
    const auto remaining = decode<Named>(message.body).remaining;
    if (remaining) deadline_ = std::min(deadline_, certain_end(boot_now(), *remaining));
    refresh_at_ = boot_now();
    refresh_id_.reset();  // the answer to one that is under way may be older than this news
  } else if (is_too_new(decode<Error>(message.body)) &&
             std::exchange(agent_reports_shortening_, false)) {
    observe_at_ = boot_now();
  }
}

void HoldRenewer::on_refresh(const Incoming& message) {
  refresh_id_.reset();
  if (message.kind == Incoming::Kind::result) {
    accept(role_ == Role::renew ? decode<HoldInfo>(message.body)
                                : decode<LockStatus>(message.body).holds.at(0),
           refresh_sent_);
    return;
  }
  auto error = decode<Error>(message.body);
  if (error.code == Code::not_held || error.code == Code::denied) {
    deadline_ = certain_end(refresh_sent_, error.remaining.value_or(0ms));
    // A delayed release can still be cut short, and `wait` does not tell of that.
    refresh_at_ = boot_now() + (hold_.node ? 1s : 100ms);
    observe_at_ = not_due;
    lost_ = std::move(error);
  } else {
    trouble_ = error.message;
    refresh_at_ = boot_now() + std::clamp<Micros>(hold_.ttl / 20, 10ms, 1s);
  }
}

}  // namespace nodelock
