#include "tests/sim/fleet/checker.h"

#include <algorithm>

#include "protocol/base/text.h"

namespace nodelock::sim {
namespace {

/// nodelock-fleetd(8) allows a hold to end 4 s late. A slow reply adds to the uncertainty.
constexpr Micros allowance = 7s;

Micros scaled(Micros span, double factor) {
  return std::chrono::duration_cast<Micros>(span * factor);
}

}  // namespace

Micros FleetChecker::latest_end(Micros decided) const {
  return decided + scaled(fleet_ttl + allowance, 1 / slowest_);
}

void FleetChecker::asked(const Question& question) {
  highest_when_asked_[question.ticket] = highest_;
  if (const auto* renew = std::get_if<Renew>(&question.request))
    open_renewals_[*renew->which.token].insert(question.ticket);
  if (const auto* release = std::get_if<Release>(&question.request)) {
    const auto hold = holds_.find(*release->which.token);
    if (hold != holds_.end())
      hold->second.certain_until = std::min(hold->second.certain_until, question.asked);
  }
  // Its client has long since forgotten such a hold.
  std::erase_if(holds_, [&](const auto& entry) {
    return entry.second.possible_until + 2min < question.asked;
  });
}

void FleetChecker::parked(const Question& question, Micros now) {
  const auto* acquire = std::get_if<Acquire>(&question.request);
  if (acquire != nullptr && disturbed_until_[question.node] < now)
    waiters_[question.ticket] = {acquire->name, question.node, now};
}

void FleetChecker::disturbed(std::size_t node, Micros until) {
  disturbed_until_[node] = std::max(disturbed_until_[node], until);
  std::erase_if(waiters_, [&](const auto& entry) { return entry.second.node == node; });
}

void FleetChecker::abandoned(const Question& question, Micros now) {
  waiters_.erase(question.ticket);
  highest_when_asked_.erase(question.ticket);
  const auto* renew = std::get_if<Renew>(&question.request);
  if (renew == nullptr) return;
  const Token token = *renew->which.token;
  open_renewals_[token].erase(question.ticket);
  if (open_renewals_[token].empty()) open_renewals_.erase(token);
  // It may have been decided at any time up to now.
  if (holds_.contains(token) && !holds_[token].released)
    holds_[token].possible_until = std::max(holds_[token].possible_until, latest_end(now));
}

void FleetChecker::answered(const Question& question, const Result& result, Micros now) {
  const auto* info = std::get_if<HoldInfo>(&result);
  if (const auto* error = std::get_if<Error>(&result)) refused(question, *error, now);
  if (const auto* status = std::get_if<LockStatus>(&result)) {
    for (const HoldInfo& hold : status->holds) require_not_stretched(hold.token, question);
  }
  if (info != nullptr && std::holds_alternative<Acquire>(question.request)) {
    granted(question, *info, now);
  } else if (info != nullptr && holds_.contains(info->token)) {
    require_not_stretched(info->token, question);
    Hold& hold = holds_[info->token];
    if (std::holds_alternative<Renew>(question.request)) {
      hold.certain_until =
          std::max(hold.certain_until, question.asked + scaled(info->remaining, 1 / fastest_));
      require_no_conflict(hold.name);
    } else {
      hold.released = true;
      hold.possible_until = now;
    }
  }
  abandoned(question, now);
}

void FleetChecker::granted(const Question& question, const HoldInfo& info, Micros now) {
  if (info.token <= highest_when_asked_.at(question.ticket) || holds_.contains(info.token)) {
    throw Violation(format("token {} does not rise", info.token));
  }
  highest_ = std::max(highest_, info.token);
  require_arrival_order(question, info);
  holds_[info.token] = {info.name,
                        info.mode,
                        info.slots.value_or(0),
                        now,
                        question.asked + scaled(info.remaining, 1 / fastest_),
                        latest_end(now)};
  require_no_conflict(info.name);
}

/// Tokens give the order of the grants. When a hold was granted, which was before its client learnt
/// of it, every earlier hold that could be relied on even at that later time was in force.
void FleetChecker::require_no_conflict(const std::string& name) const {
  for (const auto& [token, hold] : holds_) {
    if (hold.name != name) continue;
    std::int64_t together = 1;
    for (auto earlier = holds_.begin(); earlier->first < token; ++earlier) {
      if (earlier->second.name != name || earlier->second.certain_until <= hold.learnt) continue;
      const bool fits = hold.mode == earlier->second.mode &&
                        (hold.mode == Mode::shared || ++together <= hold.slots);
      if (!fits)
        throw Violation(
            format("hold {} on {} conflicts with hold {}", token, name, earlier->first));
    }
  }
}

/// An earlier waiter's answer may still be on its way, so the tokens tell who was served first.
void FleetChecker::require_arrival_order(const Question& question, const HoldInfo& info) {
  const auto own = waiters_.find(question.ticket);
  if (own != waiters_.end() && own->second.overtaken_by < info.token) {
    throw Violation(format("hold {} went to a request that came later than the one for hold {}",
                           own->second.overtaken_by, info.token));
  }
  for (auto& [ticket, waiter] : waiters_) {
    if (waiter.name == info.name && waiter.parked < question.asked)
      waiter.overtaken_by = std::min(waiter.overtaken_by, info.token);
  }
}

void FleetChecker::require_not_stretched(Token token, const Question& question) const {
  const auto hold = holds_.find(token);
  const auto renewals = open_renewals_.find(token);
  const bool may_be_renewed =
      renewals != open_renewals_.end() && renewals->second != std::set{question.ticket};
  if (hold == holds_.end() || question.asked <= hold->second.possible_until ||
      (may_be_renewed && !hold->second.released))
    return;
  throw Violation(
      format("hold {} is shown as held, though {}", token,
             hold->second.released ? "it was released" : "its deadline has long passed"));
}

void FleetChecker::refused(const Question& question, const Error& error, Micros now) const {
  if (error.code != Code::not_held) return;
  const auto* renew = std::get_if<Renew>(&question.request);
  for (const auto& [token, hold] : holds_) {
    const bool meant = renew != nullptr ? renew->which.token == token
                                        : std::holds_alternative<Status>(question.request) &&
                                              hold.name == *lock_name(question.request);
    if (meant && hold.learnt <= question.asked && now < hold.certain_until)
      throw Violation(format("hold {} has ended before its deadline", token));
  }
}

}  // namespace nodelock::sim
