// How an attempt gets its locks: all of them, or none.
#include "cli/reboot/planner/planner.h"

namespace nodelock::reboot {
namespace {

/// The node's own lock is held during this wait, and keeps jobs out. So the wait only covers a
/// hand-over.
constexpr Millis slot_wait = 2s;
constexpr Millis first_poll = 250ms;
constexpr Millis longest_poll = 5s;
constexpr Millis longest_poll_near_its_turn = 1500ms;
/// A node in several groups queues for its slots once others have gone first this often.
constexpr std::int64_t most_overtakes = 5;

}  // namespace

/// Usually a node holds nothing while it waits for a slot. Two kinds of node queue instead, and
/// keep what they have: one that others keep overtaking, and one that is not in service anyway.
bool Planner::queues_in_order() const { return state_.overtaken >= most_overtakes || is_down(); }

/// Every node asks for slots in the order of their names, so no two can wait for each other.
std::vector<LockName> Planner::locks_wanted() const {
  std::vector<LockName> locks = locks_of(settings_, {});
  if (queues_in_order()) std::rotate(locks.begin(), locks.begin() + 1, locks.end());
  return locks;
}

Planner::Decision Planner::take_locks() {
  if (const auto against = reason_to_stop()) return abort_for(*against);

  if (pass_.phase == Phase::giving_back) {
    if (pass_.held.empty()) return sleep_before_next_try(*pass_.waiting_for);
    return {{.kind = Kind::release_lock,
             .locks = {*pass_.held.begin()},
             .subject = "no slot was free in the fleet"},
            pass_.waiting_for};
  }
  if (pass_.phase == Phase::choosing) {
    if (const auto decision = choose()) return *decision;
    pass_.phase = Phase::asking;
  }
  for (const LockName& lock : locks_wanted()) {
    if (!pass_.held.contains(lock)) return ask_for(lock);
  }

  const auto [missing, against] = judge();
  if (missing) return {*missing};
  if (against && against->cause == Cause::slot && against->code == Code::busy &&
      !pass_.is_leaving && !is_down() && time_to_wait() > 0ms) {
    pass_.phase = Phase::giving_back;
    pass_.waiting_for = against;
    return take_locks();
  }
  if (against) return abort_for(*against);
  if (seen_.config_still_at) {
    return sleep_until(*seen_.config_still_at,
                       deferred(Cause::unavailable, "the config file is being changed"));
  }
  if (!std::exchange(pass_.is_leaving, true)) attempt().left_at = now_;
  if (const auto notice = post_row(Notice::drain, while_preparing())) return *notice;
  state_.overtaken = 0;
  attempt().drained = true;
  enter(Step::preparing);
  pass_.phase = Phase::preparing;
  return prepare();
}

/// Looks at the locks before the first is asked for. Returns nullopt if it is worth asking now.
std::optional<Planner::Decision> Planner::choose() {
  if (now_.boot < pass_.sleep_until) return sleep_until(pass_.sleep_until, pass_.waiting_for);
  if (!seen_.answers.locks) return Decision{look_at_locks()};
  if (const auto against = lock_obstacle()) return abort_for(*against);
  if (!settings_.fleet()) return std::nullopt;

  if (!seen_.answers.rows) return Decision{{.kind = Kind::ask_rows, .span = pass_.row_period}};
  if (const auto against = cannot_ask(seen_.answers.rows->error, "which nodes are down"))
    return abort_for(*against);
  if (const auto against = after_objection()) return abort_for(*against);
  // Nodes may disagree on a limit. Whoever finds the lock free sets its number of slots.
  for (const auto& [lock, view] : *seen_.answers.locks) {
    const Group* group = group_of(settings_, lock);
    const std::vector<HoldInfo>& holds = view.status.holds;
    if (group != nullptr)
      pass_.slots[lock] =
          holds.empty() ? census().limit_of(*group) : holds.front().slots.value_or(1);
  }
  const auto full = full_group(std::nullopt);
  if (auto decision = yield_to_seniors(full.has_value())) return decision;
  if (!full || (queues_in_order() && can_queue())) return std::nullopt;
  if (time_to_wait() == 0ms) return abort_for(*full);

  Token newest = state_.newest_slot_token;
  for (const auto& [lock, view] : *seen_.answers.locks) {
    if (lock.fleet && !view.status.holds.empty())
      newest = std::max(newest, view.status.holds.back().token);
  }
  if (settings_.groups.size() > 1 && std::exchange(state_.newest_slot_token, newest) < newest)
    ++state_.overtaken;
  return sleep_before_next_try(*full);
}

Planner::Decision Planner::ask_for(const LockName& lock) {
  Millis wait = time_to_wait();
  const bool in_service = !attempt().drained && !attempt().booted;
  if (lock.fleet && !queues_in_order()) {
    wait = std::min(wait, slot_wait);
  } else if (lock.fleet && pass_.is_service() && in_service && settings_.lock_wait > 0ms) {
    wait = time_that_fits();  // giving up would cost the node its place in the queue
  }
  if (lock.fleet && !has(attempt().slots, lock.name)) attempt().slots.push_back(lock.name);
  attempt().ttl = std::max(attempt().ttl, settings_.lock_ttl);
  const auto slots = pass_.slots.find(lock);
  // The settings may have gained a group since the locks were looked at.
  if (lock.fleet && slots == pass_.slots.end())
    return abort_for(deferred(Cause::lock, "the settings now name other locks"));
  return {{.kind = Kind::take_lock,
           .locks = {lock},
           .span = wait,
           .slots = lock.fleet ? slots->second : 1},
          while_waiting_for(lock)};
}

Planner::Decision Planner::sleep_before_next_try(const Verdict& why) {
  const Millis pause =
      to_millis(doubling_pause(first_poll, ++pass_.polls,
                               pass_.is_near_its_turn ? longest_poll_near_its_turn : longest_poll));
  // The sleep is between half of the pause and all of it, so that nodes do not move in step.
  const Millis span =
      std::min(pause / 2 + Millis(seen_.random % (pause / 2).count()), time_to_wait());
  pass_.sleep_until = now_.boot + span;
  pass_.waiting_for = why;
  pass_.last_seen_full = now_.boot;
  pass_.phase = Phase::choosing;
  return sleep_until(pass_.sleep_until, why);
}

void Planner::on_grant(const Completion& done) {
  const LockName& lock = done.action.locks.front();
  if (!done.error) {
    pass_.held.insert(lock);
    if (!lock.fleet) attempt().token = done.holds.front().token;
    // A node that has queued for all its slots gets a whole lock-wait for its own lock.
    if (lock.fleet && queues_in_order() && pass_.held.size() == settings_.groups.size())
      pass_.waiting_since = now_.boot;
    return;
  }
  // A conflict means that another node has just taken the lock, with another number of slots.
  Error error = *done.error;
  const bool has_lost_a_race = lock.fleet && error.code == Code::conflict;
  if (has_lost_a_race) error.code = Code::busy;
  const bool slot_taken = lock.fleet && error.code == Code::busy;
  if (slot_taken) std::erase(attempt().slots, lock.name);
  if (slot_taken && (!queues_in_order() || has_lost_a_race) && time_to_wait() > 0ms) {
    pass_.phase = is_down() ? Phase::choosing : Phase::giving_back;
    pass_.waiting_for = refusal(lock, error);
  } else {
    call_off(refusal(lock, error));
  }
}

}  // namespace nodelock::reboot
