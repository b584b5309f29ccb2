#include "cli/reboot/conditions/conditions.h"

#include "cli/reboot/conditions/groups.h"
#include "cli/reboot/conditions/locks.h"
#include "cli/reboot/conditions/node.h"
#include "cli/reboot/conditions/timing.h"

namespace nodelock::reboot {
namespace {

/// What a condition must have observed. The first two are known before each decision.
enum class Basis : std::uint8_t {
  state,
  time,
  last_if,
  hooks,
  blockers,
  locks,
  rows,
  fleet_orders
};

struct Condition {
  Basis basis;
  Objection (*objection)(const Case&);
  /// Returns how soon time alone changes the answer, or 0.
  Micros (*changes_in)(const Case&) = nullptr;
  bool holds_for_now = true;  ///< `request --now` does not skip it
};

// The first objection counts, and the cheapest conditions come first. The locks come after the
// commands, which take time. The fleet's orders come last, so that little time passes between a
// pause and the look that would see it.
constexpr auto table = std::to_array<Condition>({
    {Basis::state, bad_config},
    {Basis::state, damaged_request},
    {Basis::state, missed_kernel},
    {Basis::state, no_need, uptime_left},
    // From here on, there is a need.
    {Basis::state, bad_storage},
    {Basis::state, missing_action},
    {Basis::state, reboot_loop},
    {Basis::time, clock_stays_behind},
    {Basis::time, own_pause, pause_left},
    {Basis::time, fleet_pause},
    {Basis::time, clock_is_behind},
    {Basis::time, freeze, freeze_left},
    {Basis::time, closed_window, time_to_opening, false},
    {Basis::time, min_interval, interval_left, false},
    {Basis::time, jitter, jitter_left, false},
    {Basis::last_if, failing_last_if},
    {Basis::hooks, bad_hooks},
    {Basis::blockers, failing_blocker},
    {Basis::blockers, broken_install},
    {Basis::locks, lock_obstacle},
    {Basis::rows, unknown_rows},
    {Basis::fleet_orders, unknown_orders},
    {Basis::fleet_orders, predecessor_not_through},
    {Basis::fleet_orders, crowded_group},
});

std::optional<Effect> missing_for(Basis basis, const Case& c) {
  using Kind = Effect::Kind;
  const Answers& answers = c.seen.answers;
  if (basis == Basis::hooks && !c.seen.hooks.contains(Stage::pre_reboot))
    return Effect{.kind = Kind::list_hooks, .stage = Stage::pre_reboot};
  if (basis == Basis::last_if && !answers.last_if) return Effect{Kind::ask_last_if};
  if (basis == Basis::blockers && !answers.blockers) return Effect{Kind::ask_blockers};
  if (basis == Basis::locks && !answers.locks) return look_at_locks(c);
  if (basis == Basis::rows && !answers.rows)
    return Effect{.kind = Kind::ask_rows, .span = c.owns_attempt ? 0ms : rollout::least_row_period};
  if (basis == Basis::fleet_orders && !answers.fleet) return Effect{Kind::ask_fleet};
  return std::nullopt;
}

/// The last look goes by the earlier answer, since the hooks may have stopped what the command
/// asks.
bool has_last_if(const Case& c) {
  return c.settings.fleet() && !c.settings.last_if.empty() && c.need &&
         !c.need->work.is_maintenance && !c.since_renewal && !c.skips_count();
}

bool applies(const Condition& condition, const Case& c) {
  if (condition.basis >= Basis::rows && !c.settings.fleet()) return false;
  if (condition.basis == Basis::last_if && !has_last_if(c)) return false;
  return condition.holds_for_now || !c.need->urgent;
}

Judgement judge_by(Basis first, Basis last, const Case& c) {
  for (const Condition& condition : table) {
    if (condition.basis < first || condition.basis > last || !applies(condition, c)) continue;
    if (auto missing = missing_for(condition.basis, c)) return {.missing = missing};
    if (auto against = condition.objection(c)) return {.against = against};
  }
  return {};
}

/// A node may wait long for the nodes that go first. Meanwhile it runs no blockers, and reads only
/// the row that it waits for.
Judgement judge_by_predecessors(const Case& c) {
  const Answers& answers = c.seen.answers;
  if (const std::string& id = c.conditions.awaited_row; !id.empty() && !answers.rows) {
    if (!answers.awaited_row) return {Effect{.kind = Effect::Kind::ask_awaited_row, .subject = id}};
    if (!answers.fleet) return {Effect{Effect::Kind::ask_fleet}};
    if (auto against = answers.fleet->error ? Objection() : predecessor_not_through(c))
      return {.against = against};
  }
  return judge_by(Basis::rows, Basis::fleet_orders, c);
}

}  // namespace

Judgement judge(const Case& c) {
  const Answers& answers = c.seen.answers;
  if (!answers.sentinel && c.seen.config_fault.empty()) return {Effect{Effect::Kind::ask_sentinel}};
  // The row says whether the node goes last, also while something else holds it back.
  if (has_last_if(c) && !answers.last_if) return {Effect{Effect::Kind::ask_last_if}};
  if (c.settings.fleet() && c.settings.accept_requests && c.known_fleet_orders() == nullptr &&
      !answers.fleet)
    return {Effect{Effect::Kind::ask_fleet}};
  if (auto against = quick_objection(c)) return {.against = against};
  if (!groups_before(c).empty() && !c.owns_attempt && !answers.blockers) {
    if (Judgement fleet = judge_by_predecessors(c); fleet.missing || fleet.against) return fleet;
  }
  return judge_by(Basis::last_if, Basis::fleet_orders, c);
}

Objection quick_objection(const Case& c) { return judge_by(Basis::state, Basis::time, c).against; }

std::vector<Verdict> objections_of_time(const Case& c) {
  std::vector<Verdict> all;
  for (const Condition& condition : table) {
    if (!c.need || condition.basis != Basis::time || !applies(condition, c)) continue;
    if (const auto against = condition.objection(c)) all.push_back(*against);
  }
  return all;
}

Micros time_to_next_change(const Case& c, Micros most) {
  for (const Condition& condition : table) {
    const Micros left = condition.changes_in != nullptr ? condition.changes_in(c) : 0s;
    if (left > 0s) most = std::min(most, left);
  }
  return most;
}

}  // namespace nodelock::reboot
