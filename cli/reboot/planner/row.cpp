#include "cli/reboot/planner/row.h"

#include "cli/reboot/attempt/unplanned.h"
#include "cli/reboot/conditions/timing.h"

namespace nodelock::reboot {
namespace {

constexpr Millis service_silent_after = 3min;
constexpr Millis least_silence_of_timers = 15min;
constexpr Micros listen_with_holds = 2s;
constexpr Micros listen_while_waiting = 4s;

/// "pre-reboot.d/20-drain"
std::string folder_and_name(const std::string& path) {
  return path.substr(path.rfind('/', path.rfind('/') - 1) + 1);
}

bool is_choosing(const std::optional<Attempt>& attempt) {
  const auto* step =
      attempt && attempt->pass.is_own ? std::get_if<Locking>(&attempt->step) : nullptr;
  return step != nullptr && step->pass.seeking.is_choosing();
}

/// Returns from when on the node will ask for a slot without further delay, if it knows that.
std::optional<WallTime> turn_of(const Case& c, const State& state, const Verdict& verdict) {
  const bool is_waiting = is_choosing(state.attempts.open) && c.settings.lock_wait > 0ms;
  if (verdict.needs_person || (!c.is_service() && !is_waiting)) return std::nullopt;
  const bool by_the_fleet = verdict.cause == Cause::pause && !own_pause(c);
  if (verdict.cause == Cause::slot || by_the_fleet) return WallTime{};
  if (verdict.cause == Cause::jitter)
    return std::chrono::floor<Seconds>(c.now.wall + jitter_left(c));
  if (c.settings.jitter > 0ms) return std::nullopt;
  const Calendar& calendar = c.settings.calendar;
  if (verdict.cause == Cause::window) return calendar.next_opening(c.now.wall);
  return verdict.cause == Cause::freeze ? calendar.frozen_until(c.now.wall) : std::nullopt;
}

void add_attempt(rollout::Row& row, const Context& c) {
  const Attempt& open = c.attempt();
  // The slots are left out of the row before they are released, or the node would look lost.
  if (open.is<Releasing>() || (open.is<Locking>() && !open.left_at && !open.is_out_of_service()))
    return;
  const WallTime since = open.left_at.value_or(open.began.value_or(open.at)).wall;
  row.absence = {open.holds.owner, open.holds.slots, since,        open.reason,
                 open.by,          open.work.action, open.requests};
  const auto& kept = c.needs.requests.maintenance;
  if (kept && open.is<Maintaining>())
    row.absence->maintenance_until = kept->order.at.wall + kept->order.length;
  const bool ends_maintenance =
      open.is<Maintaining>() ? !kept : open.work.is_maintenance && open.came_back;
  const bool has_no_deadline = open.is<Soaking>() || ends_maintenance;
  if (open.holds.slots.empty() || open.called_off || has_no_deadline) return;
  const auto& committed_at = open.pass.committed_at;
  if (committed_at || !open.is<Locking, Preparing>()) row.owner = open.holds.owner;
  if (committed_at && row.state != NodeState::failed && !open.work.is_maintenance) {
    row.state = NodeState::rebooting;
    row.since = committed_at;
  }
}

std::optional<rollout::Listening> listening_for(const Case& c, const std::optional<Attempt>& open,
                                                const std::optional<Verdict>& verdict) {
  const bool leaves = open && open->is<Locking, Preparing>();
  if (!leaves && !c.is_service()) return std::nullopt;
  rollout::Listening listening{.row = c.conditions.awaited_row};
  if (leaves || (verdict && verdict->cause == Cause::pause)) {
    listening.lock = c.settings.lock;
    listening.lock_period = leaves && !is_choosing(open) ? listen_with_holds : listen_while_waiting;
  }
  if (is_choosing(open))
    listening.holds = std::get<Locking>(open->step).pass.seeking.awaited_holds();
  return listening;
}

}  // namespace

rollout::Row row_of(const Context& context, const State& state, const Verdict& verdict,
                    const Verdict& of_the_work) {
  const Case c = context.as_case();
  rollout::Row row{
      .lock = c.settings.lock,
      .groups = c.settings.group_names(),
      .state = verdict.state == NodeState::idle && c.need ? NodeState::ready : verdict.state,
      .cause = verdict.cause,
      .detail = verdict.cause || verdict.code ? verdict.steady_text : "",
      .kernel = c.seen.kernel,
      .since = state.standing_since,
      .abilities = {{.handle = c.seen.identity.handle,
                     .boot = c.needs.name_of_boot(),
                     .looks = c.is_service(),
                     .accepts_requests = c.settings.accept_requests,
                     .actions = c.seen.actions}},
      .booted = c.needs.boot->wall,
      .needs_person = verdict.needs_person,
      .not_checked = state.attempts.not_checked,
      .after = c.settings.after,
      .looked = c.needs.looked,
      .goes_last = c.need && c.needs.findings.goes_last,
      .earliest = earliest_start(c, c.need && c.need->urgent),
      .earliest_for_now = earliest_start(c, true),
      .health_wait = c.settings.health_wait.value_or(rollout::Row{}.health_wait)};
  for (const Group& group : c.settings.groups) row.limits.push_back(group.limit_text());
  if (c.need && of_the_work.state == NodeState::deferred) {
    row.needed_since = c.needs.waiting_since(*c.need);
    row.turn_at = turn_of(c, state, of_the_work);
  }
  if (const auto down = why_down(context)) {
    const auto& failure = state.attempts.health.failure;
    row.down = down->cause;
    row.down_since = failure ? failure->at.wall : state.standing_since;
  }
  if (const auto& hook = state.running_hook) {
    row.hook = folder_and_name(hook->path);
    row.hook_since = hook->since.wall;
  }
  c.needs.requests.add_to(row);
  if (state.attempts.open) add_attempt(row, context);
  return row;
}

rollout::Report report_of(const Context& context, const State& state, const Decision& decision,
                          const std::optional<Verdict>& of_the_work) {
  const Case c = context.as_case();
  const auto& open = state.attempts.open;
  rollout::Report report;
  if (!c.settings.fleet()) return report;
  report.listening = listening_for(c, open, of_the_work);
  report.is_premature = !c.seen.identity.is_known() && (!open || open->is_unplanned());
  if (open && !open->holds.slots.empty()) report.owner = open->holds.owner;
  report.foreign_history = state.attempts.foreign_history;
  report.silent_after =
      c.is_service() ? service_silent_after
                     : std::clamp<Millis>(3 * c.settings.period, least_silence_of_timers, 30 * 24h);
  if (decision.verdict && of_the_work->state != NodeState::ready &&
      (!decision.is_brief || c.waited >= 1s))
    report.row = row_of(context, state, *decision.verdict, *of_the_work);
  for (const auto& [lock, view] : c.seen.answers.locks.value_or(std::map<LockName, LockView>())) {
    if (!lock.fleet || !view.is(Code::halted)) continue;
    const Error& halt = *view.error;
    report.halts.push_back({lock.name, true, halt.token.value_or(0), halt.owner.value_or(""),
                            halt.cause.value_or(EventKind::unknown), halt.at.value_or(c.now.wall),
                            halt.node});
  }
  return report;
}

}  // namespace nodelock::reboot
