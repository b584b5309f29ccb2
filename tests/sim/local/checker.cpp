#include "tests/sim/local/checker.h"

#include <algorithm>

#include "protocol/base/text.h"

namespace nodelock::sim {
namespace {

void require(bool kept, std::string_view promise, Token token) {
  if (!kept) throw Violation(format("{} ({})", promise, token));
}

bool may_share(const HoldInfo& hold, const std::vector<const HoldInfo*>& others) {
  if (others.empty()) return true;
  if (hold.mode == Mode::exclusive || std::ssize(others) >= hold.slots.value_or(INT64_MAX))
    return false;
  return std::all_of(others.begin(), others.end(), [&](const HoldInfo* other) {
    return other->mode == hold.mode && other->slots == hold.slots;
  });
}

}  // namespace

void Checker::answered(Micros now, Ticket ticket, const Request& request, const Result& result) {
  queue_.erase(ticket);
  const auto* error = std::get_if<Error>(&result);
  const auto* status = std::get_if<Status>(&request);
  if (error != nullptr && error->code == Code::storage) {
    unanswered(now, request);
  } else if (status != nullptr && status->which.any()) {
    shown_all(now, status->name,
              error != nullptr ? error->holds.value_or(std::vector<HoldInfo>{})
                               : std::get<LockStatus>(result).holds);
  } else if (const auto* hold = std::get_if<HoldInfo>(&result)) {
    const auto* acquire = std::get_if<Acquire>(&request);
    if (acquire == nullptr) {
      changed(now, request, *hold);
    } else if (hold->created == true) {
      granted(now, ticket, *acquire, *hold);
    } else {
      shown(now, *hold);
    }
  }
}

bool Checker::came_before(Ticket one, Ticket other) const {
  const auto turn = last_of_turns_.lower_bound(one);
  return turn != last_of_turns_.end() && *turn < other;
}

void Checker::granted(Micros now, Ticket ticket, const Acquire& request, const HoldInfo& hold) {
  require(hold.token > highest_ && !holds_.contains(hold.token), "a token did not rise",
          hold.token);
  highest_ = hold.token;
  std::vector<const HoldInfo*> others;
  for (const auto& [token, known] : holds_) {
    if (known.hold.name == hold.name && known.earliest > now) others.push_back(&known.hold);
  }
  require(may_share(hold, others), "holds conflict", hold.token);
  for (const auto& [earlier, waiter] : queue_) {
    require(!came_before(earlier, ticket) || !waiter.acquires || waiter.name != hold.name,
            "a waiter was overtaken", hold.token);
  }
  const Micros cap = request.max_hold ? now + *request.max_hold : Micros::max();
  const Micros end = std::min(now + request.ttl.value_or(longest_ttl), cap);
  holds_[hold.token] = {.hold = hold, .earliest = end, .latest = end, .cap = cap};
  shown(now, hold);
  acknowledged(now);
}

void Checker::changed(Micros now, const Request& request, const HoldInfo& hold) {
  const auto found = holds_.find(hold.token);
  require(found != holds_.end() && now < found->second.latest, "a hold outlasted its deadline",
          hold.token);
  Known& known = found->second;
  const auto* release = std::get_if<Release>(&request);
  const Micros asked = now + (release != nullptr ? release->after.value_or(0ms)
                                                 : std::get<Renew>(request).ttl.value_or(hold.ttl));
  const Micros end = std::min(asked, known.cap);
  const bool only_shortens = release != nullptr && (release->force || known.releasing);
  const bool may_only_shorten = release != nullptr && (only_shortens || known.hold.releasing);
  known.latest = only_shortens ? std::min(known.latest, end) : end;
  known.earliest = !known.exact_cap   ? long_ago
                   : may_only_shorten ? std::min(known.earliest, end)
                                      : end;
  known.releasing = release != nullptr;
  if (release != nullptr && !(release->after > 0ms)) {
    holds_.erase(found);
  } else {
    shown(now, hold);
  }
  acknowledged(now);
}

Checker::Known& Checker::shown(Micros now, const HoldInfo& hold) {
  if (!holds_.contains(hold.token)) {
    require(strangers_allowed_ && hold.token > highest_, "a hold came from nowhere, or came back",
            hold.token);
    holds_[hold.token] = {.earliest = long_ago, .latest = now + longest_ttl, .exact_cap = false};
  }
  Known& known = holds_[hold.token];
  const Micros end = now + hold.remaining;
  require(now < known.latest && end <= known.latest, "a hold outlasted its deadline", hold.token);
  require(end + 1ms > known.earliest, "a hold was lost or cut short", hold.token);
  known.earliest = std::max(known.earliest, end);
  known.hold = hold;
  return known;
}

void Checker::shown_all(Micros now, const std::string& name, const std::vector<HoldInfo>& holds) {
  std::vector<const HoldInfo*> others;
  for (const HoldInfo& hold : holds) {
    require(may_share(hold, others), "holds conflict", hold.token);
    others.push_back(&shown(now, hold).hold);
  }
  for (const auto& [token, known] : holds_) {
    const bool is_shown = std::find(others.begin(), others.end(), &known.hold) != others.end();
    require(known.hold.name != name || is_shown || known.earliest <= now,
            "a hold was lost or cut short", token);
  }
  for (const auto& [ticket, waiter] : queue_) {
    require(waiter.name != name || !holds.empty(), "a waiter was not served",
            static_cast<Token>(ticket));
  }
}

void Checker::acknowledged(Micros now) {
  last_acknowledged_ = now;
  grant_in_doubt_ = strangers_allowed_ = stepped_ = rebooted_ = false;
  std::erase_if(holds_, [&](const auto& entry) { return entry.second.latest <= now; });
  for (auto& [token, known] : holds_) {
    known.doubt_earliest = Micros::max();
    known.doubt_latest = long_ago;
  }
}

void Checker::parked(Micros now, Ticket ticket, const Request& request) {
  const auto* acquire = std::get_if<Acquire>(&request);
  const Millis wait = acquire != nullptr ? acquire->wait : std::get<Wait>(request).wait;
  queue_[ticket] = {*lock_name(request), wait == wait_forever ? Micros::max() : now + wait,
                    acquire != nullptr};
}

void Checker::unanswered(Micros now, const Request& request) {
  grant_in_doubt_ = grant_in_doubt_ || std::holds_alternative<Acquire>(request);
  const auto doubt = [&](const auto& change, std::optional<Millis> span) {
    for (auto& [token, known] : holds_) {
      if (known.hold.name != change.name ||
          (change.which.token != token && change.which.owner != known.hold.owner))
        continue;
      const Micros end = now + span.value_or(known.hold.ttl);
      known.doubt_earliest = std::min(known.doubt_earliest, end);
      known.doubt_latest = std::max(known.doubt_latest, end);
    }
  };
  if (const auto* renew = std::get_if<Renew>(&request)) doubt(*renew, renew->ttl);
  if (const auto* release = std::get_if<Release>(&request))
    doubt(*release, release->after.value_or(0ms));
}

void Checker::withdrawn(Ticket ticket, std::optional<Token> grant) {
  queue_.erase(ticket);
  if (const auto known = holds_.find(grant.value_or(0)); known != holds_.end())
    known->second.earliest = long_ago;
}

void Checker::process_exited(Micros now, std::int64_t pid) {
  for (auto& [token, known] : holds_) {
    if (known.hold.pid != pid) continue;
    known.earliest = long_ago;
    if (!strangers_allowed_ && known.doubt_latest == long_ago)
      known.latest = std::min(known.latest, now);
  }
}

void Checker::restarted(Micros now, bool new_boot) {
  queue_.clear();
  rebooted_ = rebooted_ || new_boot;
  strangers_allowed_ = strangers_allowed_ || grant_in_doubt_;
  for (auto& [token, known] : holds_) {
    const bool in_doubt = known.doubt_latest != long_ago;
    known.earliest = std::min(known.earliest, known.doubt_earliest);
    known.latest = std::max(known.latest, known.doubt_latest);
    if (new_boot && known.hold.this_boot) {
      known.earliest = long_ago;
      if (!in_doubt && !strangers_allowed_) known.latest = long_ago;
    }
    // The stated exception: a wrong clock across a reboot may end a hold early, or add the
    // downtime and the anchor's age.
    if (stepped_ && rebooted_) {
      known.earliest = long_ago;
      known.latest += now - last_acknowledged_;
      known.exact_cap = false;
      if (known.cap != Micros::max()) known.cap += now - last_acknowledged_;
    }
  }
}

void Checker::settled(Micros now) const {
  for (const auto& [ticket, waiter] : queue_) {
    require(waiter.give_up > now, "a waiter was not served", static_cast<Token>(ticket));
  }
}

void Checker::finished() const {
  require(queue_.empty(), "a waiter was not served",
          queue_.empty() ? 0 : static_cast<Token>(queue_.begin()->first));
}

}  // namespace nodelock::sim
