#include "agent/core/view.h"

#include "protocol/base/duration.h"
#include "protocol/base/limits.h"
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

/// At most `most` of `items`, and no more than fit on a page.
auto first_of(const View& view, const auto& items, std::size_t most) {
  std::vector<decltype(view.info(items.front()))> shown;
  std::size_t bytes = 0;
  for (auto item = items.begin();
       item != items.end() && shown.size() < most && bytes < limits::page_bytes; ++item) {
    shown.push_back(view.info(*item));
    bytes += view.name.size() + item->terms.owner.size() + item->terms.reason.size();
  }
  return shown;
}

std::optional<std::int64_t> left_out(const auto& items, const auto& shown) {
  return items.size() > shown.size() ? std::optional(std::ssize(items) - std::ssize(shown))
                                     : std::nullopt;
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
  if (hold.terms.grace > 0ms) info.grace = hold.terms.grace;
  if (hold.ending == EventKind::revoked) info.forced = true;
  if (hold.terms.process.pid != 0) info.pid = hold.terms.process.pid;
  if (hold.terms.boot != BootBinding::none) info.this_boot = true;
  if (hold.terms.by_agents_user) info.by_agents_user = true;
  return info;
}

HaltInfo View::info(const Halt& halt) const {
  return {.name = name,
          .token = halt.token,
          .owner = halt.owner,
          .cause = halt.cause,
          .at = moment.wall(halt.at),
          .node = halt.node,
          .reason = halt.reason};
}

WaiterInfo View::info(const Waiter& waiter) const {
  WaiterInfo info{.waited = std::max(to_millis(moment.now - waiter.since), 0ms)};
  show_terms(info, waiter.terms);
  return info;
}

LockStatus View::status() const {
  LockStatus status{name, first_of(*this, lock.holds, limits::page_items),
                    first_of(*this, lock.waiters(), limits::page_items)};
  status.more_holds = left_out(lock.holds, status.holds);
  status.more_waiters = left_out(lock.waiters(), status.waiters);
  return status;
}

LockStatus View::status_of(const Hold& hold) const {
  LockStatus status{
      name, {info(hold)}, first_of(*this, lock.waiters(), limits::waiters_beside_a_hold)};
  status.more_waiters = left_out(lock.waiters(), status.waiters);
  return status;
}

Error View::busy(std::size_t ahead) const {
  auto holds = first_of(*this, lock.holds, 16);
  std::string message = holds.empty() ? format("{} is being handed over", name)
                                      : describe_holders(holds, lock.holds.size());
  if (ahead > 0)
    message += format("; {}{} waiting ahead", ahead > most_counted ? "more than " : "",
                      std::min(ahead, most_counted));
  return {
      .code = Code::busy, .message = std::move(message), .name = name, .holds = std::move(holds)};
}

Error View::halted() const {
  const HaltInfo halt = info(*lock.halt);
  const Micros ago = moment.now - lock.halt->at;
  return {.code = Code::halted,
          .message = format(
              "{} is halted: hold {} of {}{} {} {}{}; when it is safe to go on, run: {}", name,
              halt.token, printable(halt.owner),
              halt.node ? " on the node " + printable(*halt.node) : "", past_tense(halt.cause),
              when(ago, halt.at), halt.reason ? format(" ({})", printable(*halt.reason)) : "",
              resume_command(name, fleet)),
          .name = name,
          .cause = halt.cause,
          .token = halt.token,
          .owner = halt.owner,
          .at = halt.at,
          .ago = to_millis(ago),
          .holds = first_of(*this, lock.holds, limits::page_items),
          .node = halt.node,
          .reason = halt.reason};
}

Error View::releasing(const Hold& hold) const {
  const Millis left = info(hold).remaining;
  const std::string& reason = hold.terms.reason;
  return {.code = Code::not_held,
          .message = format("hold {} on {} is releasing{}: it ends in {}, and cannot be renewed{}",
                            hold.token, name, hold.ending == EventKind::revoked ? " by force" : "",
                            format_duration(left),
                            reason.empty() ? "" : format(" ({})", printable(reason))),
          .name = name,
          .cause = EventKind::releasing,
          .token = hold.token,
          .owner = hold.terms.owner,
          .remaining = left,
          .forced = hold.ending == EventKind::revoked};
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
    const std::string hold = which.token
                                 ? format("hold {}", *which.token)
                                 : format("a hold of {}", printable(which.owner.value_or("")));
    error.message =
        which.any()
            ? format("{} is free; no earlier hold is on record, so its past is unknown", name)
            : format("{} on {} is unknown: it never existed, or has left the history", hold, name);
  }
  if (lock.halt) error.message += "; the lock is halted";
  return error;
}

}  // namespace nodelock::core
