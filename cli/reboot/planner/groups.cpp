// What the other nodes of its groups mean for this node: who is down, and who goes first.
#include "cli/reboot/planner/planner.h"
#include "protocol/base/phrases.h"

namespace nodelock::reboot {
namespace {

using rollout::Room;

Verdict no_room(const Room& room) {
  const std::string down = room.about_down_nodes();
  Verdict verdict = deferred(
      Cause::slot, down.empty() ? format("other nodes are queueing for {}", room.group) : down);
  if (!room.holders.empty()) {
    const std::string also = down.empty() ? "" : "; " + down;
    verdict = deferred(Cause::slot, describe_holders(room.holders, room.holders.size()) + also,
                       short_holders(room.group, room.holders) + also);
  }
  verdict.needs_person = room.needs_person();
  return verdict;
}

std::int64_t queueing(const LockView& view) {
  return static_cast<std::int64_t>(view.status.waiter_count()) + view.status.more_holds.value_or(0);
}

}  // namespace

const Group* group_of(const Settings& settings, const LockName& lock) {
  for (const Group& group : settings.groups) {
    if (lock.fleet && lock.name == settings.lock_of(group.name)) return &group;
  }
  return nullptr;
}

bool Planner::is_down() const {
  if (!state_.attempt) return false;
  return owns_attempt() ? attempt().began_down : attempt().drained || attempt().booted;
}

rollout::Census Planner::census() const {
  return {settings_,
          *seen_.answers.rows,
          fleet_orders(),
          {seen_.identity.handle, std::nullopt, state_.attempt ? attempt().owner : "", is_down()},
          now_.boot};
}

/// Returns nullopt if the node need not wait for `lock`, whatever its state.
std::optional<Room> Planner::room_in(const LockName& lock, const LockView& view) const {
  const Group* group = group_of(settings_, lock);
  if (group == nullptr || (holds(view) && !is_down())) return std::nullopt;
  return holds(view) ? census().with_slot(*group)
                     : census().before_asking(*group, view.status.holds);
}

/// Returns a group that has no slot for this node: now, or perhaps not even `after_waiting`.
std::optional<Verdict> Planner::full_group(std::optional<Millis> after_waiting) const {
  for (const auto& [lock, view] : *seen_.answers.locks) {
    const auto room = room_in(lock, view);
    if (!room) continue;
    Room staying = *room;
    if (after_waiting) {
      std::erase_if(staying.holders,
                    [&](const HoldInfo& hold) { return !may_outlast(hold, *after_waiting); });
      std::erase_if(staying.down, [&](const rollout::DownNode& node) {
        return node.counts_for <= *after_waiting;
      });
    }
    if (staying.free() <= (holds(view) ? 0 : queueing(view))) return no_room(*room);
  }
  return std::nullopt;
}

/// Returns a group that this node would take past its limit, although it has a slot there.
std::optional<Verdict> Planner::crowded_group() const {
  for (const Group& group : settings_.groups) {
    if (const Room room = census().with_slot(group); room.free() <= 0) return no_room(room);
  }
  return std::nullopt;
}

/// The queue of a lock knows only its holders, and only the number of slots that they asked with.
bool Planner::can_queue() const {
  return std::all_of(
      seen_.answers.locks->begin(), seen_.answers.locks->end(), [&](const auto& entry) {
        const auto& [lock, view] = entry;
        const auto room = room_in(lock, view);
        return !room || room->free() > 0 ||
               (room->down.empty() && !holds(view) && room->limit == pass_.slots.at(lock));
      });
}

/// Also works out how often this node has to look. Returns nullopt if it need not yield.
std::optional<Planner::Decision> Planner::yield_to_seniors(bool is_full) {
  constexpr Millis poll = 500ms;
  constexpr std::int64_t ranks_near = 3;
  const rollout::Contender own{waiting_since(*need()), seen_.identity.node, seen_.identity.handle};
  pass_.row_period = rollout::least_row_period;
  pass_.is_near_its_turn = true;

  std::optional<Decision> decision;
  for (const auto& [lock, view] : *seen_.answers.locks) {
    const auto room = room_in(lock, view);
    if (!room) continue;
    for (const HoldInfo& hold : view.status.holds) pass_.served.insert(hold.node.value_or(""));
    const auto seniors = seniors_of(own, lock.name, *seen_.answers.rows, pass_.served, now_.wall);
    pass_.row_period = std::max(pass_.row_period, row_period(std::ssize(seniors), *room));
    if (std::ssize(seniors) >= room->limit + ranks_near) pass_.is_near_its_turn = false;
    if (is_full || queues_in_order() || time_that_fits() <= poll) continue;

    // A short hold may have come and gone between two looks.
    if (view.is(Code::not_held) && view.error->ago)
      pass_.last_seen_full = std::max(pass_.last_seen_full, now_.boot - *view.error->ago);
    const BootTime until =
        pass_.last_seen_full +
        rollout::time_to_yield(std::ssize(seniors), room->free() - queueing(view));
    if (until <= now_.boot) continue;
    pass_.sleep_until = std::min(until, now_.boot + poll);
    pass_.waiting_for = deferred(Cause::slot, format("{} has waited longer for a slot of {}",
                                                     seniors.front().node, room->group));
    decision = sleep_until(pass_.sleep_until, pass_.waiting_for);
  }
  return decision;
}

/// Returns the orders to look that the groups which go first still have to be given for this need.
std::vector<rollout::Look> Planner::looks_to_ask_for() const {
  const FleetOrders& orders = fleet_orders();
  const auto needed = need();
  std::vector<rollout::Look> looks;
  for (const std::string& group : settings_.after) {
    const bool is_for_this_need = needed && state_.asked_for_need == needed->since;
    const std::int64_t asked = is_for_this_need ? serial_for(state_.asked_looks, group) : 0;
    // An order may have expired, or have been replaced by one with a lower serial.
    if (asked == 0 || (serial_for(orders.looks, group) < asked && !owns_attempt()))
      looks.push_back(next_look(group, orders, now_.wall));
  }
  return looks;
}

std::optional<Planner::Decision> Planner::ask_to_look() const {
  const auto looks = looks_to_ask_for();
  if (looks.empty() || pass_.has_asked_to_look || reports_only()) return std::nullopt;
  return Decision{{.kind = Kind::ask_to_look, .looks = looks}};
}

void Planner::on_asked_to_look(const Completion& done) {
  pass_.has_asked_to_look = true;
  pass_.cannot_ask_to_look = done.error;
  const auto needed = need();
  if (done.error || !needed) return;
  if (std::exchange(state_.asked_for_need, needed->since) != needed->since)
    state_.asked_looks.clear();
  for (const rollout::Look& look : done.action.looks) {
    std::erase_if(state_.asked_looks,
                  [&](const rollout::Look& old) { return old.group == look.group; });
    state_.asked_looks.push_back(look);
  }
}

rollout::Predecessors Planner::predecessors() const {
  std::vector<rollout::Look> looks = looks_to_ask_for();
  for (const std::string& group : settings_.after) {
    if (serial_for(looks, group) == 0)
      looks.push_back({group, serial_for(state_.asked_looks, group)});
  }
  return predecessors_of(addressee(), looks, *seen_.answers.rows, fleet_orders());
}

/// A node that is down already has had its turn, and only needs to be cured.
std::optional<Verdict> Planner::after_objection() const {
  if (settings_.after.empty() || is_down() || seen_.answers.rows->error) return std::nullopt;
  if (auto against = cannot_ask(pass_.cannot_ask_to_look, "the nodes that go first to look"))
    return against;
  const rollout::Predecessors found = predecessors();
  if (found.obstacle.empty()) return std::nullopt;
  Verdict verdict = deferred(Cause::after, found.obstacle);
  verdict.needs_person = found.needs_person;
  return verdict;
}

}  // namespace nodelock::reboot
