// What the node tells the fleet about itself, and how often it listens for orders.
#include "cli/reboot/planner/planner.h"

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

}  // namespace

rollout::Report Planner::report_of(const Decision& decision) const {
  rollout::Report report;
  if (!settings_.fleet()) return report;
  report.listening = listening_for(decision.verdict);
  report.silent_after = pass_.is_service() ? service_silent_after
                                           : std::clamp<Millis>(3 * settings_.period,
                                                                least_silence_of_timers, 30 * 24h);

  // A try for locks that seem free is over in a moment, and is not worth a write.
  const bool is_brief = decision.action.kind == Kind::take_lock &&
                        decision.verdict->text == decision.verdict->steady_text &&
                        !queues_in_order();
  if (decision.verdict && decision.verdict->state != NodeState::ready && !is_brief)
    report.row = row_of(*decision.verdict);

  for (const auto& [lock, view] : seen_.answers.locks.value_or(std::map<LockName, LockView>())) {
    if (!lock.fleet || !view.is(Code::halted)) continue;
    const Error& halt = *view.error;
    report.halts.push_back({lock.name, true, halt.token.value_or(0), halt.owner.value_or(""),
                            halt.cause.value_or(EventKind::unknown), halt.at.value_or(now_.wall),
                            halt.node});
  }
  return report;
}

rollout::Row Planner::row_of(const Verdict& verdict) const {
  const auto needed = need();
  rollout::Row row{
      .lock = settings_.lock,
      .groups = settings_.group_names(),
      .state = verdict.state == NodeState::idle && needed ? NodeState::ready : verdict.state,
      .cause = verdict.cause,
      .detail = verdict.cause || verdict.code ? verdict.steady_text : "",
      .kernel = seen_.kernel,
      .since = state_.standing_since,
      .abilities = {{.boot = name_of_boot(*state_.boot),
                     .looks = pass_.is_service(),
                     .accepts_requests = settings_.accept_requests,
                     .actions = seen_.actions}},
      .booted = state_.boot->wall,
      .needs_person = verdict.needs_person,
      .after = settings_.after,
      .looked = state_.looked};
  for (const Group& group : settings_.groups) row.limits.push_back(group.limit_text());
  if (needed && verdict.state == NodeState::deferred) {
    row.needed_since = waiting_since(*needed);
    row.turn_at = turn_of(verdict);
  }
  if (const auto& hook = state_.running_hook) {
    row.hook = folder_and_name(hook->path);
    row.hook_since = hook->since.wall;
  }
  for (const FinishedRequest& request : state_.finished) {
    if (request.failed || request.proven)
      (request.failed ? row.failed : row.met).push_back(request.id);
  }

  // The slots are left out of the row before they are released, or the node would look lost.
  if (!state_.attempt || attempt().slots.empty() || attempt().step == Step::releasing) return row;
  const Attempt& open = attempt();
  if (open.left_at || open.drained || open.booted)
    row.absence = {
        open.owner,  open.slots, open.left_at.value_or(open.began.value_or(open.at)).wall,
        open.reason, open.by,    open.action};
  if (open.called_off || open.step == Step::soaking) return row;
  if (pass_.committed_at || open.step >= Step::rebooting) row.owner = open.owner;
  if (pass_.committed_at && row.state != NodeState::failed) {
    row.state = NodeState::rebooting;
    row.since = pass_.committed_at;
  }
  return row;
}

/// Returns from when on the node will ask for a slot without further delay, if it knows that.
std::optional<WallTime> Planner::turn_of(const Verdict& verdict) const {
  const bool is_waiting = pass_.phase == Phase::choosing && settings_.lock_wait > 0ms;
  if (verdict.needs_person || (!pass_.is_service() && !is_waiting)) return std::nullopt;
  const bool by_the_fleet = verdict.cause == Cause::pause && !pause_objection();
  if (verdict.cause == Cause::slot || by_the_fleet) return WallTime{};
  if (verdict.cause == Cause::jitter)
    return std::chrono::floor<Seconds>(jittered_start(*need()).value_or(now_.wall));
  if (settings_.jitter > 0ms) return std::nullopt;
  if (verdict.cause == Cause::window) return settings_.calendar.next_opening(now_.wall);
  return verdict.cause == Cause::freeze ? settings_.calendar.frozen_until(now_.wall) : std::nullopt;
}

std::optional<rollout::Listening> Planner::listening_for(
    const std::optional<Verdict>& verdict) const {
  if (state_.attempt && attempt().step < Step::rebooting)
    return {{pass_.phase == Phase::choosing ? listen_while_waiting : listen_with_holds, true}};
  if (!pass_.is_service()) return std::nullopt;
  if (verdict && verdict->cause == Cause::pause) return {{listen_while_waiting, true}};
  const bool awaits_a_person =
      verdict && (verdict->state == NodeState::halted || verdict->needs_person);
  return {{awaits_a_person || (state_.attempt && attempt().booted) ? listen_while_waiting
                                                                   : listen_at_rest}};
}

/// Returns nullopt once the fleet has been told.
std::optional<Planner::Decision> Planner::post_row(Notice notice, const Verdict& meanwhile) const {
  if (!settings_.fleet() || pass_.posted >= notice) return std::nullopt;
  return Decision{{Kind::post_row}, meanwhile};
}

void Planner::on_row_posted(const Completion& done) {
  const Step step = attempt().step;
  if (step != Step::releasing) {
    pass_.posted = step == Step::locking ? Notice::drain : Notice::reboot;
    if (const auto against = cannot_ask(done.error, "the fleet to show that this node leaves"))
      call_off(*against);
    return;
  }
  pass_.posted = Notice::release;
  if (!done.error) return;
  for (const std::string& slot : std::vector(attempt().slots))
    on_release({{.locks = {{true, slot}}}, done.error});
}

}  // namespace nodelock::reboot
