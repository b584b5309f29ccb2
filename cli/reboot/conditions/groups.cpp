#include "cli/reboot/conditions/groups.h"

#include "cli/reboot/conditions/locks.h"
#include "cli/rollout/slots/objections.h"

namespace nodelock::reboot {
namespace {

using rollout::Look;
using rollout::Room;

/// Returns the orders to look that the groups which go first still have to be given for this need.
std::vector<Look> looks_to_ask_for(const Case& c) {
  const Orders& orders = c.fleet_orders();
  const bool is_for_this_need = c.need && c.conditions.asked_for_need == c.need->since;
  std::vector<Look> looks;
  for (const std::string& group : groups_before(c)) {
    const std::int64_t asked = is_for_this_need ? serial_for(c.conditions.asked_looks, group) : 0;
    // An order may have expired, or have been replaced by one with a lower serial.
    if (asked == 0 || (orders.serial_for(group) < asked && !c.owns_attempt))
      looks.push_back(next_look(group, orders, c.now.wall));
  }
  return looks;
}

}  // namespace

Objection unknown_orders(const Case& c) {
  const Orders& orders = *c.seen.answers.fleet;
  if (auto against = cannot_ask(c, orders.error, "whether the fleet is paused")) return against;
  if (!c.since_renewal || c.now.boot - orders.asked_at <= 2 * c.settings.agent_timeout)
    return std::nullopt;
  return deferred(Cause::unavailable, "the fleet took too long to say whether it is paused");
}

Objection unknown_rows(const Case& c) {
  return cannot_ask(c, c.seen.answers.rows->error, "which nodes are down");
}

std::vector<std::string> groups_before(const Case& c) {
  if (!c.settings.fleet() || c.skips_count() || (c.need && c.need->work.is_maintenance)) return {};
  std::vector<std::string> groups = c.settings.after;
  for (const Group& group : c.settings.groups) {
    if (c.needs.findings.goes_last && !has(groups, group.name)) groups.push_back(group.name);
  }
  return groups;
}

Objection predecessor_not_through(const Case& c) {
  const Answers& answers = c.seen.answers;
  if (groups_before(c).empty() || (answers.rows ? answers.rows : answers.awaited_row)->error)
    return std::nullopt;
  const auto& error = c.conditions.pass.cannot_ask_to_look;
  if (auto against = cannot_ask(c, error, "the nodes that go first to look")) return against;
  const rollout::Predecessors found = predecessors_of(c);
  if (found.obstacle.empty()) return std::nullopt;
  Verdict verdict = deferred(Cause::after, found.obstacle);
  verdict.needs_person = found.needs_person;
  return verdict;
}

Objection crowded_group(const Case& c) {
  if (!c.owns_attempt) return std::nullopt;
  for (const Group& group : c.settings.groups) {
    if (const Room room = census_of(c).with_slot(group); room.free() <= 0) return no_room(room);
  }
  return std::nullopt;
}

Objection full_group(const Case& c, std::optional<Millis> after_waiting) {
  for (const auto& [lock, view] : *c.seen.answers.locks) {
    const auto room = room_in(c, lock, view);
    if (!room) continue;
    Room staying = *room;
    if (after_waiting) {
      std::erase_if(staying.holders,
                    [&](const HoldInfo& hold) { return !may_outlast(hold, *after_waiting); });
      std::erase_if(staying.down, [&](const rollout::DownNode& node) {
        return node.counts_for <= *after_waiting;
      });
    }
    if (staying.free() <= (holds(c, view) ? 0 : queueing_for(view))) return no_room(*room);
  }
  return std::nullopt;
}

rollout::Census census_of(const Case& c) {
  return {
      c.settings,
      *c.seen.answers.rows,
      c.fleet_orders(),
      {c.seen.identity.handle, std::nullopt, c.holds != nullptr ? c.owner : "", c.skips_count()},
      c.now.boot,
      c.now.wall};
}

std::optional<Room> room_in(const Case& c, const LockName& lock, const LockView& view) {
  const Group* group = group_of(c.settings, lock);
  if (group == nullptr || (holds(c, view) && !c.is_down)) return std::nullopt;
  return holds(c, view) ? census_of(c).with_slot(*group)
                        : census_of(c).before_asking(*group, view.status.holds);
}

std::int64_t queueing_for(const LockView& view) {
  return static_cast<std::int64_t>(view.status.waiter_count()) + view.status.more_holds.value_or(0);
}

rollout::Predecessors predecessors_of(const Case& c) {
  std::vector<Look> looks = looks_to_ask_for(c);
  for (const std::string& group : groups_before(c)) {
    if (serial_for(looks, group) == 0)
      looks.push_back({group, serial_for(c.conditions.asked_looks, group)});
  }
  rollout::Follower follower{c.addressee(), c.settings.after, looks};
  if (c.need && c.need->urgent) follower.urgent_requests = c.need->requests;
  const Answers& answers = c.seen.answers;
  if (answers.rows) return predecessors_of(follower, *answers.rows, c.fleet_orders(), c.now.wall);
  if (!answers.awaited_row) return {};
  return predecessors_among(follower, *answers.awaited_row, c.fleet_orders(), c.now.wall);
}

std::optional<Effect> ask_to_look(const Case& c) {
  const auto looks = looks_to_ask_for(c);
  if (looks.empty() || c.conditions.pass.has_asked_to_look || c.reports_only()) return std::nullopt;
  return Effect{.kind = Effect::Kind::ask_to_look, .looks = looks};
}

void on_asked_to_look(Conditions& conditions, const std::optional<Need>& need,
                      const Completion& done) {
  conditions.pass = {{true, done.error}};
  if (done.error || !need) return;
  if (std::exchange(conditions.asked_for_need, need->since) != need->since)
    conditions.asked_looks.clear();
  for (const Look& look : done.effect.looks) {
    std::erase_if(conditions.asked_looks, [&](const Look& old) { return old.group == look.group; });
    conditions.asked_looks.push_back(look);
  }
}

}  // namespace nodelock::reboot
