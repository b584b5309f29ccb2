#include "cli/reboot/attempt/seeking.h"

#include "cli/reboot/conditions/locks.h"
#include "cli/reboot/conditions/timing.h"
#include "cli/rollout/slots/objections.h"
#include "protocol/base/back_off.h"
#include "protocol/base/phrases.h"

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

bool queues_in_order(const Case& c, const Overtakes& overtakes) {
  return overtakes.count >= most_overtakes || c.is_down;
}

void count_overtakes(const Case& c, Overtakes& overtakes) {
  Token newest = overtakes.newest_token;
  for (const auto& [lock, view] : *c.seen.answers.locks) {
    if (lock.fleet && !view.status.holds.empty())
      newest = std::max(newest, view.status.holds.back().token);
  }
  if (c.settings.groups.size() > 1 && std::exchange(overtakes.newest_token, newest) < newest)
    ++overtakes.count;
}

}  // namespace

Seeking::Move Seeking::next(const Case& c, Holds& holds, Overtakes& overtakes) {
  const std::set<LockName>& granted = holds.pass.granted;
  if (phase_ == Phase::giving_back) {
    if (granted.empty()) return sleep_before_next_try(c, *waiting_for_);
    return Decision{{.kind = Effect::Kind::release_lock,
                     .locks = {*granted.begin()},
                     .subject = "the reboot has to wait"},
                    waiting_for_};
  }
  if (phase_ == Phase::choosing) {
    if (auto move = choose(c, overtakes)) return *move;
    phase_ = Phase::asking;
  }
  // Every node asks for slots in the order of their names, so no two can wait for each other.
  const bool queues = queues_in_order(c, overtakes);
  std::vector<LockName> locks = locks_of(c.settings);
  if (queues) std::rotate(locks.begin(), locks.begin() + 1, locks.end());
  for (const LockName& lock : locks) {
    if (!granted.contains(lock)) return ask_for(c, lock, holds, queues);
  }
  return HasAll{};
}

/// Looks at the locks before the first is asked for. Returns nullopt if it is worth asking now.
std::optional<Seeking::Move> Seeking::choose(const Case& c, Overtakes& overtakes) {
  const Answers& answers = c.seen.answers;
  if (std::exchange(slot_news_, c.seen.slot_news) != slot_news_ && polls_ > 0) {
    sleep_until_ = {};
    row_period_ = std::min(row_period_, rollout::short_row_period(rank_));
  }
  if (c.now.boot < sleep_until_) return c.sleep_until(sleep_until_, waiting_for_);
  if (!answers.locks) return Decision{look_at_locks(c)};
  if (const auto against = lock_obstacle(c)) return *against;
  if (!c.settings.fleet()) return std::nullopt;

  if (!answers.rows) return Decision{{.kind = Effect::Kind::ask_rows, .span = row_period_}};
  if (const auto against = unknown_rows(c)) return *against;
  if (const auto against = predecessor_not_through(c)) return *against;
  // Nodes may disagree on a limit. Whoever finds the lock free sets its number of slots.
  for (const auto& [lock, view] : *answers.locks) {
    const Group* group = group_of(c.settings, lock);
    const std::vector<HoldInfo>& others = view.status.holds;
    if (group != nullptr)
      slots_[lock] =
          others.empty() ? census_of(c).limit_of(*group) : others.front().slots.value_or(1);
  }
  const auto full = full_group(c, std::nullopt);
  const bool queues = queues_in_order(c, overtakes);
  if (const auto yielding = yield_to_seniors(c, !full && !queues)) return *yielding;
  if (!full || (queues && can_queue(c))) return std::nullopt;
  // A service ends its pass now and then, since it may have to tell of a lost node.
  const bool ends_pass =
      c.is_service() && !c.is_down &&
      (full->needs_person || c.waited >= std::max<Micros>(c.settings.period, 1min));
  if (time_to_wait(c) == 0ms || ends_pass) return *full;
  count_overtakes(c, overtakes);
  return sleep_before_next_try(c, *full);
}

/// The queue of a lock knows only its holders, and only the number of slots that they asked with.
bool Seeking::can_queue(const Case& c) const {
  return std::ranges::all_of(*c.seen.answers.locks, [&](const auto& entry) {
    const auto& [lock, view] = entry;
    const auto room = room_in(c, lock, view);
    return !room || room->free() > 0 ||
           (room->down.empty() && !holds(c, view) && room->limit == slots_.at(lock));
  });
}

/// Also works out how often this node has to look. Returns nullopt if it need not yield.
Next Seeking::yield_to_seniors(const Case& c, bool may_yield) {
  constexpr Millis poll = 250ms;
  constexpr std::int64_t ranks_near = 8;
  constexpr std::size_t most_watched = 4;
  const rollout::Contender own{c.needs.waiting_since(*c.need), c.seen.identity.node,
                               c.seen.identity.handle};
  row_period_ = rollout::least_row_period;
  is_near_its_turn_ = true;
  rank_ = 0;
  awaited_holds_.clear();

  Next decision;
  for (const auto& [lock, view] : *c.seen.answers.locks) {
    const auto room = room_in(c, lock, view);
    if (!room) continue;
    for (const HoldInfo& hold : view.status.holds) served_.insert(hold.node.value_or(""));
    const auto seniors = seniors_of(own, lock.name, *c.seen.answers.rows, served_, c.now.wall);
    row_period_ = std::max(row_period_, row_period(std::ssize(seniors), *room));
    if (std::ssize(seniors) >= room->limit + ranks_near) is_near_its_turn_ = false;
    rank_ = std::max(rank_, std::ssize(seniors));
    for (const HoldInfo& hold : view.status.holds) {
      if (is_near_its_turn_ && awaited_holds_.size() < most_watched)
        awaited_holds_.emplace(lock.name, hold.token);
    }
    if (!may_yield || time_that_fits(c) <= poll) continue;

    // A short hold may have come and gone between two looks.
    if (view.is(Code::not_held) && view.error->ago)
      last_seen_full_ = std::max(last_seen_full_, c.now.boot - *view.error->ago);
    const BootTime until =
        last_seen_full_ +
        rollout::time_to_yield(std::ssize(seniors), room->free() - queueing_for(view));
    if (until <= c.now.boot) continue;
    // The senior may have been through already.
    row_period_ = rollout::short_row_period(rank_);
    sleep_until_ = std::min(until, c.now.boot + (is_near_its_turn_ ? poll : 4 * poll));
    waiting_for_ = deferred(Cause::slot, format("{} has waited longer for a slot of {}",
                                                seniors.front().node, room->group));
    decision = c.sleep_until(sleep_until_, waiting_for_);
  }
  return decision;
}

Seeking::Move Seeking::ask_for(const Case& c, const LockName& lock, Holds& holds,
                               bool queues) const {
  // The settings may have gained a group since the locks were looked at.
  if (lock.fleet && !slots_.contains(lock))
    return deferred(Cause::lock, "the settings now name other locks");
  if (lock.fleet && !has(holds.slots, lock.name)) holds.slots.push_back(lock.name);
  holds.ttl = std::max(holds.ttl, c.settings.lock_ttl);

  Millis wait = time_to_wait(c);
  if (lock.fleet && !queues) {
    wait = std::min(wait, slot_wait);
  } else if (lock.fleet && c.is_service() && !c.is_down && c.settings.lock_wait > 0ms) {
    wait = time_that_fits(c);  // giving up would cost the node its place in the queue
  }
  const Effect take{.kind = Effect::Kind::take_lock,
                    .locks = {lock},
                    .span = wait,
                    .slots = lock.fleet ? slots_.at(lock) : 1};

  const auto& views = c.seen.answers.locks;
  if (!views || views->at(lock).status.holds.empty() || reboot::holds(c, views->at(lock)))
    return Decision{take, deferred(cause_of(lock), "waiting for the lock " + lock.name), !queues};
  const std::vector<HoldInfo>& others = views->at(lock).status.holds;
  return Decision{
      take, deferred(cause_of(lock), "waiting while " + describe_holders(others, others.size()),
                     rollout::short_holders(lock.name, others))};
}

Decision Seeking::sleep_before_next_try(const Case& c, const Verdict& why) {
  const Millis pause = to_millis(doubling_pause(
      first_poll, ++polls_, is_near_its_turn_ ? longest_poll_near_its_turn : longest_poll));
  // The sleep is between half of the pause and all of it, so that nodes do not move in step.
  sleep_until_ = c.now.boot +
                 std::min(pause / 2 + Millis(c.seen.random % (pause / 2).count()), time_to_wait(c));
  waiting_for_ = why;
  last_seen_full_ = c.now.boot;
  phase_ = Phase::choosing;
  return c.sleep_until(sleep_until_, why);
}

Objection Seeking::on_answer(const Case& c, Holds& holds, const Overtakes& overtakes,
                             const Completion& done) {
  const LockName& lock = done.effect.locks.front();
  const bool queues = queues_in_order(c, overtakes);
  if (!done.error) {
    holds.pass.granted.insert(lock);
    if (!lock.fleet) holds.token = done.holds.front().token;
    // A node that has queued for all its slots gets a whole lock-wait for its own lock.
    if (lock.fleet && queues && holds.pass.granted.size() == c.settings.groups.size())
      since_ = c.now.boot;
    return std::nullopt;
  }
  // A conflict means that another node has just taken the lock, with another number of slots.
  Error error = *done.error;
  const bool has_lost_a_race = lock.fleet && error.code == Code::conflict;
  if (has_lost_a_race) error.code = Code::busy;
  const bool slot_taken = lock.fleet && error.code == Code::busy;
  if (slot_taken) std::erase(holds.slots, lock.name);
  if (!slot_taken || (queues && !has_lost_a_race) || time_to_wait(c) == 0ms)
    return refusal(lock, error);
  phase_ = c.is_down ? Phase::choosing : Phase::giving_back;
  waiting_for_ = refusal(lock, error);
  return std::nullopt;
}

void Seeking::give_back(const Verdict& why) {
  phase_ = Phase::giving_back;
  waiting_for_ = why;
}

}  // namespace nodelock::reboot
