#include "protocol/client/core/renewal.h"

#include "protocol/base/check.h"
#include "protocol/base/failure.h"
#include "protocol/base/limits.h"
#include "protocol/base/text.h"

namespace nodelock {
namespace {

constexpr BootTime not_due = BootTime::max();
/// The renewal asks to be told of the hold's end only after this delay, which spares a short
/// command that request.
constexpr Micros observe_delay = 20ms;

}  // namespace

Renewal::Renewal(HoldInfo hold, BootTime sent, BootTime now, Role role)
    : role_(role), renewal_{hold.name, {.token = hold.token}} {
  accept(std::move(hold), sent, now);
}

void Renewal::change_terms(OnExpiry on_expiry, std::optional<bool> halt_if_forced) {
  renewal_.on_expiry = on_expiry;
  renewal_.halt_if_forced = halt_if_forced;
}

BootTime Renewal::certain_end(BootTime sent, Millis remaining) const {
  // A fleet's hold ends by other machines' clocks, which may run fast. It also lasts for a second
  // after its deadline.
  const Micros drift =
      hold_.node ? std::max<Micros>(remaining / (limits::fleet_drift_parts + 1) - 1s, 0s) : 0s;
  return std::min(sent + remaining - drift, limit_);
}

void Renewal::accept(HoldInfo hold, BootTime sent, BootTime now) {
  invariant(sent <= now, "an answer comes after its request");
  hold_ = std::move(hold);
  known_as_of_ = sent;
  deadline_ = certain_end(sent, hold_.remaining);
  // It renews often, so that most of the TTL is left to ride out an agent's restart.
  refresh_.due = sent + std::max<Micros>(std::min(hold_.ttl / 5, hold_.remaining / 2), 10ms);
  observe_.due = now + observe_delay;
  trouble_.clear();
  if (hold_.releasing) {
    lost_ = Error{.code = Code::not_held,
                  .message = format("hold {} on {} is releasing", hold_.token, hold_.name)};
  }
}

BootTime Renewal::wake_at() const {
  return is_over() ? not_due : std::min(refresh_.wake_at(), observe_.wake_at());
}

std::string Renewal::trouble() const {
  if (!trouble_.empty()) return trouble_;
  const bool capped = hold_.max_hold && hold_.deadline + 1ms >= hold_.acquired + *hold_.max_hold;
  return capped || deadline_ == limit_ ? "it has reached its max-hold"
                                       : "the agent did not answer in time";
}

std::string Renewal::why_unsafe(BootTime now) const {
  if (lost_) return lost_->message;
  return now < deadline_ ? "" : format("{} could not be renewed: {}", hold_.name, trouble());
}

Talker::Output Renewal::advance(BootTime now) {
  Output output;
  if (is_over()) return output;
  const auto ask = [&](Question& question, Request request) {
    question.number = ++last_number_;
    output.requests.push_back({last_number_, std::move(request)});
  };
  if (refresh_.wake_at() <= now) {
    refresh_sent_ = now;
    ask(refresh_, role_ == Role::renew ? Request(renewal_) : Status{hold_.name, renewal_.which});
  }
  if (observe_.wake_at() <= now)
    ask(observe_, Wait{.name = hold_.name, .token = hold_.token, .or_shortened = true});
  return output;
}

void Renewal::on_answer(std::int64_t number, const Result& answer, BootTime now) {
  if (is_over()) return;
  if (number == refresh_.number) on_refresh(answer, now);
  if (number == observe_.number) on_observed(answer, now);
}

void Renewal::on_disconnect(const Error& why, BootTime now) {
  trouble_ = format("no answer from the agent: {}", why.message);
  refresh_ = {now + reconnect_pause};
  observe_ = {not_due};
}

void Renewal::on_observed(const Result& answer, BootTime now) {
  observe_ = {not_due};
  if (error_in(answer) != nullptr) return;
  // The hold has ended, is releasing or was shortened. The next renewal finds out which, and
  // extends a hold that was shortened. The answer to one that is under way may be older than this
  // news, and so is dropped.
  if (const auto remaining = std::get<Named>(answer).remaining)
    deadline_ = std::min(deadline_, certain_end(now, *remaining));
  refresh_ = {now};
}

void Renewal::on_refresh(const Result& answer, BootTime now) {
  refresh_.number.reset();
  const Error* error = error_in(answer);
  if (error == nullptr) {
    accept(role_ == Role::renew ? std::get<HoldInfo>(answer)
                                : std::get<LockStatus>(answer).holds.at(0),
           refresh_sent_, now);
  } else if (error->code == Code::not_held ||
             (error->code == Code::denied && error->may_pass != true)) {
    deadline_ = certain_end(refresh_sent_, error->remaining.value_or(0ms));
    // A delayed release can still be cut short, and `wait` does not tell of that.
    refresh_.due = now + (hold_.node ? 1s : 100ms);
    observe_.due = not_due;
    known_as_of_ = refresh_sent_;
    lost_ = *error;
  } else {
    trouble_ = error->message;
    refresh_.due = now + std::clamp<Micros>(hold_.ttl / 20, 10ms, 1s);
  }
}

}  // namespace nodelock
