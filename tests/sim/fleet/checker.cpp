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
    if (release->after > 0ms) open_renewals_[*release->which.token].insert(question.ticket);
    const auto hold = holds_.find(*release->which.token);
    if (hold != holds_.end()) {
      hold->second.certain_until = std::min(hold->second.certain_until, question.asked);
      ++hold->second.release_requests;
    }
  }
  if (const auto* resume = std::get_if<Resume>(&question.request)) {
    open_resumes_.insert(question.ticket);
    halts_.erase(resume->name);
  }
  if (const auto* acquire = std::get_if<Acquire>(&question.request))
    withdrawals_.erase(acquire->owner);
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
  std::erase_if(withdrawals_, [&](const auto& entry) { return entry.second.node == node; });
}

void FleetChecker::withdrawn(const Question& question, Micros now) {
  const std::string& owner = std::get<Acquire>(question.request).owner;
  // A retry may have found the grant of an earlier try, which is not this request's to take back.
  const bool is_first_try = owner == format("client-{}", question.ticket);
  if (is_first_try && disturbed_until_[question.node] < question.asked)
    withdrawals_[owner] = {question.node, now};
}

void FleetChecker::require_not_withdrawn(const HoldInfo& hold, const Question& question) const {
  const auto withdrawal = withdrawals_.find(hold.owner);
  if (withdrawal != withdrawals_.end() && question.asked > withdrawal->second.at + 4s)
    throw Violation(
        format("hold {} stands, though its client hung up before the grant", hold.token));
}

void FleetChecker::require_not_halted(const Question& question, const Result& result) const {
  const std::string* name = lock_name(question.request);
  const auto halt = name != nullptr ? halts_.find(*name) : halts_.end();
  if (halt == halts_.end()) return;
  const auto& [token, since] = halt->second;
  if (question.asked <= since) return;
  const auto* grant = std::get_if<HoldInfo>(&result);
  if (grant != nullptr && grant->created == true)
    throw Violation(
        format("hold {} was granted, though hold {} has halted {}", grant->token, token, *name));
}

/// A hold that nobody has released ends only when every right clock has passed its deadline.
void FleetChecker::require_deadline_passed(const Hold& hold, Token token,
                                           const Moment& moment) const {
  if (hold.release_requests == 0 && moment.slowest < hold.deadline)
    throw Violation(
        format("hold {} has ended, though a right clock has not reached its deadline", token));
}

void FleetChecker::abandoned(const Question& question, Micros now) {
  waiters_.erase(question.ticket);
  highest_when_asked_.erase(question.ticket);
  if (open_resumes_.erase(question.ticket) > 0) last_resume_ = now;
  // A delayed release may move the deadline, as a renewal does.
  if (const auto* release = std::get_if<Release>(&question.request);
      release != nullptr && release->after > 0ms) {
    open_renewals_[*release->which.token].erase(question.ticket);
    if (const auto hold = holds_.find(*release->which.token);
        hold != holds_.end() && !hold->second.released)
      hold->second.possible_until = std::max(hold->second.possible_until, latest_end(now));
    if (open_renewals_[*release->which.token].empty()) open_renewals_.erase(*release->which.token);
  }
  const auto* renew = std::get_if<Renew>(&question.request);
  if (renew == nullptr) return;
  const Token token = *renew->which.token;
  open_renewals_[token].erase(question.ticket);
  if (open_renewals_[token].empty()) open_renewals_.erase(token);
  // It may have been decided at any time up to now.
  if (holds_.contains(token) && !holds_[token].released)
    holds_[token].possible_until = std::max(holds_[token].possible_until, latest_end(now));
}

void FleetChecker::answered(const Question& question, const Result& result, const Moment& moment) {
  const Micros now = moment.now;
  require_not_halted(question, result);
  const auto* info = std::get_if<HoldInfo>(&result);
  if (const auto* error = std::get_if<Error>(&result)) refused(question, *error, moment);
  if (const auto* status = std::get_if<LockStatus>(&result)) {
    for (const HoldInfo& hold : status->holds) {
      require_not_stretched(hold.token, question);
      require_not_withdrawn(hold, question);
    }
  }
  if (info != nullptr && std::holds_alternative<Acquire>(question.request)) {
    granted(question, *info, moment);
  } else if (info != nullptr && holds_.contains(info->token)) {
    require_not_stretched(info->token, question);
    Hold& hold = holds_[info->token];
    if (std::holds_alternative<Renew>(question.request)) {
      if (hold.release_requests == 0)
        hold.certain_until =
            std::max(hold.certain_until, question.asked + scaled(info->remaining, 1 / fastest_));
      hold.deadline = std::max(hold.deadline, info->deadline);
      require_no_conflict(hold.name);
    } else if (!info->releasing) {
      hold.released = true;
      hold.possible_until = now;
      const bool halts = std::get<Release>(question.request).halt == true;
      if (halts && open_resumes_.empty() && last_resume_ < question.asked)
        halts_[hold.name] = {info->token, now};
    }
  }
  abandoned(question, now);
}

void FleetChecker::granted(const Question& question, const HoldInfo& info, const Moment& moment) {
  // An owner that asks again gets the hold that it has.
  if (info.created != true) {
    const auto known = holds_.find(info.token);
    if (known != holds_.end() && known->second.owner != info.owner)
      throw Violation(format("hold {} has two owners", info.token));
    if (known != holds_.end()) return;
  } else if (info.token <= highest_when_asked_.at(question.ticket) ||
             (holds_.contains(info.token) && info.owner != shared_owner)) {
    throw Violation(format("token {} does not rise", info.token));
  }
  if (info.remaining > 2s && moment.slowest > info.deadline)
    throw Violation(format("hold {} is delivered after its deadline", info.token));
  highest_ = std::max(highest_, info.token);
  if (info.created == true) require_arrival_order(question, info);
  for (const auto& [token, earlier] : holds_) {
    const bool excludes = earlier.mode == Mode::exclusive || earlier.mode != info.mode;
    if (token < info.token && earlier.name == info.name && excludes)
      require_deadline_passed(earlier, token, moment);
  }
  holds_.try_emplace(info.token,
                     Hold{.name = info.name,
                          .mode = info.mode,
                          .slots = info.slots.value_or(0),
                          .learnt = moment.now,
                          .certain_until = question.asked + scaled(info.remaining, 1 / fastest_),
                          .possible_until = latest_end(moment.now),
                          .owner = info.owner,
                          .deadline = info.deadline});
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

void FleetChecker::refused(const Question& question, const Error& error,
                           const Moment& moment) const {
  if (error.code != Code::not_held) return;
  if (const auto* release = std::get_if<Release>(&question.request)) {
    const auto hold = holds_.find(*release->which.token);
    if (hold != holds_.end() && hold->second.release_requests == 1 &&
        (error.cause == EventKind::released || moment.slowest < hold->second.deadline))
      throw Violation(
          format("the only release of hold {} is told that the hold is gone", hold->first));
    return;
  }
  const auto* renew = std::get_if<Renew>(&question.request);
  for (const auto& [token, hold] : holds_) {
    const bool meant = renew != nullptr ? renew->which.token == token
                                        : std::holds_alternative<Status>(question.request) &&
                                              hold.name == *lock_name(question.request);
    if (meant && hold.learnt <= question.asked && moment.now < hold.certain_until)
      throw Violation(format("hold {} has ended before its deadline", token));
  }
}

}  // namespace nodelock::sim
