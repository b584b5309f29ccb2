#include "cli/reboot/planner/row.h"

#include "cli/reboot/conditions/timing.h"

namespace nodelock::reboot {
namespace {

constexpr Millis service_silent_after = 3min;
constexpr Millis least_silence_of_timers = 15min;
constexpr Micros listen_with_holds = 2s;
constexpr Micros listen_while_waiting = 4s;
constexpr Micros listen_at_rest = 15s;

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

void add_attempt(rollout::Row& row, const Attempt& open) {
  // The slots are left out of the row before they are released, or the node would look lost.
  if (open.holds.slots.empty() || open.is<Releasing>()) return;
  if (open.left_at || open.is_out_of_service()) {
    const WallTime since = open.left_at.value_or(open.began.value_or(open.at)).wall;
    row.absence = {open.holds.owner, open.holds.slots, since, open.reason, open.by, open.action};
  }
  if (open.called_off || open.is<Soaking>()) return;
  const auto& committed_at = open.pass.committed_at;
  if (committed_at || !open.is<Locking, Preparing>()) row.owner = open.holds.owner;
  if (committed_at && row.state != NodeState::failed) {
    row.state = NodeState::rebooting;
    row.since = committed_at;
  }
}

rollout::Row row_of(const Case& c, const State& state, const Verdict& verdict) {
  rollout::Row row{
      .lock = c.settings.lock,
      .groups = c.settings.group_names(),
      .state = verdict.state == NodeState::idle && c.need ? NodeState::ready : verdict.state,
      .cause = verdict.cause,
      .detail = verdict.cause || verdict.code ? verdict.steady_text : "",
      .kernel = c.seen.kernel,
      .since = state.standing_since,
      .abilities = {{.boot = c.needs.name_of_boot(),
                     .looks = c.is_service(),
                     .accepts_requests = c.settings.accept_requests,
                     .actions = c.seen.actions}},
      .booted = c.needs.boot->wall,
      .needs_person = verdict.needs_person,
      .not_checked = state.attempts.not_checked,
      .after = c.settings.after};
  for (const Group& group : c.settings.groups) row.limits.push_back(group.limit_text());
  if (c.need && verdict.state == NodeState::deferred) {
    row.needed_since = c.needs.waiting_since(*c.need);
    row.turn_at = turn_of(c, state, verdict);
  }
  if (const auto& hook = state.running_hook) {
    row.hook = folder_and_name(hook->path);
    row.hook_since = hook->since.wall;
  }
  add_deeds(row, c.needs);
  if (state.attempts.open) add_attempt(row, *state.attempts.open);
  return row;
}

std::optional<rollout::Listening> listening_for(const Case& c, const std::optional<Attempt>& open,
                                                const std::optional<Verdict>& verdict) {
  if (open && open->is<Locking, Preparing>())
    return {{is_choosing(open) ? listen_while_waiting : listen_with_holds, true}};
  if (!c.is_service()) return std::nullopt;
  if (verdict && verdict->cause == Cause::pause) return {{listen_while_waiting, true}};
  const bool awaits_a_person =
      verdict && (verdict->state == NodeState::halted || verdict->needs_person);
  return {{awaits_a_person || (open && open->came_back) ? listen_while_waiting : listen_at_rest}};
}

}  // namespace

void add_deeds(rollout::Row& row, const Needs& needs) {
  row.looked = needs.looked;
  for (const FinishedRequest& request : needs.finished) {
    if (request.failed || request.proven)
      (request.failed ? row.failed : row.met).push_back(request.id);
  }
}

rollout::Report report_of(const Case& c, const State& state, const Decision& decision) {
  rollout::Report report;
  if (!c.settings.fleet()) return report;
  report.listening = listening_for(c, state.attempts.open, decision.verdict);
  report.silent_after =
      c.is_service() ? service_silent_after
                     : std::clamp<Millis>(3 * c.settings.period, least_silence_of_timers, 30 * 24h);
  if (decision.verdict && decision.verdict->state != NodeState::ready && !decision.is_brief)
    report.row = row_of(c, state, *decision.verdict);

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
