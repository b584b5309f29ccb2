#include "agent/core/view.h"

#include "protocol/base/duration.h"
#include "protocol/base/phrases.h"
#include "protocol/base/text.h"

namespace nodelock::core {
namespace {

template <class Info>
void show_terms(Info& info, const Terms& terms) {
  info.owner = terms.owner;
  info.uid = terms.party.uid;
  info.mode = terms.mode;
  info.reason = terms.reason;
  if (terms.mode == Mode::slots) info.slots = terms.slots;
  if (terms.party.node) info.node = terms.party.node->name;
}

std::vector<HoldInfo> first_holds(const View& view, std::size_t most) {
  std::vector<HoldInfo> shown;
  shown.reserve(std::min(most, view.lock.holds.size()));
  for (const Hold& hold : view.lock.holds) {
    if (shown.size() == most) break;
    shown.push_back(view.info(hold));
  }
  return shown;
}

std::string when(Micros ago, WallTime at) {
  return format("{} ago, at {}", format_duration(ago),
                ago < 12h ? format_utc(at, "%H:%M:%S UTC") : format_utc(at));
}

}  // namespace

HoldInfo View::info(const Hold& hold) const {
  HoldInfo info{.name = name,
                .token = hold.token,
                .ttl = hold.terms.ttl,
                .remaining = std::max(to_millis(hold.deadline - moment.now), 0ms),
                .acquired = moment.wall(hold.acquired),
                .deadline = moment.wall(hold.deadline),
                .releasing = hold.ending.has_value(),
                .on_expiry = hold.terms.on_expiry};
  show_terms(info, hold.terms);
  if (hold.terms.max_hold > 0ms) info.max_hold = hold.terms.max_hold;
  if (hold.terms.process.pid != 0) info.pid = hold.terms.process.pid;
  if (hold.terms.this_boot) info.this_boot = true;
  return info;
}

HaltInfo View::info(const Halt& halt) const {
  return {.name = name,
          .token = halt.token,
          .owner = halt.owner,
          .cause = halt.cause,
          .at = moment.wall(halt.at)};
}

LockStatus View::status() const { return {name, first_holds(*this, lock.holds.size()), waiters()}; }

std::vector<WaiterInfo> View::waiters() const {
  std::vector<WaiterInfo> shown;
  for (const Waiter& waiter : lock.waiters) {
    WaiterInfo& info = shown.emplace_back();
    show_terms(info, waiter.terms);
    info.waited = std::max(to_millis(moment.now - waiter.since), 0ms);
  }
  return shown;
}

Error View::busy(std::size_t ahead) const {
  auto holds = first_holds(*this, 16);
  std::string message = holds.empty() ? format("{} is being handed over", name)
                                      : describe_holders(holds, lock.holds.size());
  if (ahead > 0) message += format("; {} waiting ahead", ahead);
  return {
      .code = Code::busy, .message = std::move(message), .name = name, .holds = std::move(holds)};
}

Error View::halted() const {
  const HaltInfo halt = info(*lock.halt);
  const Micros ago = moment.now - lock.halt->at;
  return {.code = Code::halted,
          .message = format("{} is halted: hold {} of {} {} {}; when it is safe to go on, run: {}",
                            name, halt.token, printable(halt.owner), past_tense(halt.cause),
                            when(ago, halt.at), resume_command(name, fleet)),
          .name = name,
          .cause = halt.cause,
          .token = halt.token,
          .owner = halt.owner,
          .at = halt.at,
          .ago = to_millis(ago),
          .holds = first_holds(*this, lock.holds.size())};
}

Error View::releasing(const Hold& hold) const {
  const Millis left = info(hold).remaining;
  return {.code = Code::not_held,
          .message = format("hold {} on {} is releasing{}: it ends in {}, and cannot be renewed",
                            hold.token, name, hold.ending == EventKind::revoked ? " by force" : "",
                            format_duration(left)),
          .name = name,
          .cause = EventKind::releasing,
          .token = hold.token,
          .owner = hold.terms.owner,
          .remaining = left};
}

Error View::not_held(const Selector& which, const Change* ending) const {
  Error error{.code = Code::not_held, .name = name, .cause = EventKind::unknown};
  if (ending != nullptr) {
    const Event& event = ending->event;
    const Micros ago = std::max<Micros>(moment.now - ending->at, 0s);
    error.cause = event.kind;
    error.token = event.token;
    error.owner = event.owner;
    error.at = event.at;
    error.ago = to_millis(ago);
    const std::string how = format("{} {}", past_tense(event.kind), when(ago, event.at));
    error.message = which.any() ? format("{} is free: hold {} of {} {}", name, event.token,
                                         printable(event.owner), how)
                                : format("hold {} on {} {}", event.token, name, how);
    if (event.by_uid) error.message += format(", by uid {}", *event.by_uid);
    if (event.kind == EventKind::revoked && !event.reason.empty()) {
      error.message += format(": {}", printable(event.reason));
    }
  } else {
    const std::string hold = which.token   ? format("hold {}", *which.token)
                             : which.owner ? format("a hold of {}", printable(*which.owner))
                                           : format("{} is free: a hold", name);
    error.message = format("{} on {} is unknown: it never existed, or has left the history", hold,
                           which.any() ? "it" : name);
  }
  if (lock.halt) error.message += "; the lock is halted";
  return error;
}

}  // namespace nodelock::core
