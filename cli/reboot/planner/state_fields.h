// The stored form of the state and the orders: format 1. Fields are only ever added to it.
#pragma once

#include "cli/reboot/planner/state.h"

namespace nodelock::rollout {

/// Returns the id of an order that an earlier version has stored without an id.
inline std::string id_of(const Stamp& at) {
  return fingerprint(format("{} {}", at.boot_id, at.boot.time_since_epoch().count()));
}

/// The name of the file says which kind of order it is.
template <Is<Order> T>
void fields(T& m, auto&& field) {
  field("id", m.id);
  field("at", m.at);
  field("by", m.by);
  field("reason", m.reason);
  field("action", m.action);
  field("now", m.now);
  field("first_given_unix_us", m.first_given);
  field("length_ms", m.length);
  field("serial", m.serial);
  if constexpr (!std::is_const_v<T>) {
    fields(m.at, field);  // up to version 0.3, some orders were only a stamp
    if (m.id.empty()) m.id = id_of(m.at);
  }
}

}  // namespace nodelock::rollout

namespace nodelock::reboot {

constexpr int state_format = 1;

void fields(Is<FailureStreak> auto& m, auto&& field) {
  field("count", m.count);
  field("at", m.at);
  field("why", m.why);
}

void step_fields(auto& step, auto&& field) {
  if constexpr (requires { step.hooks_done; }) field("hooks_done", step.hooks_done);
  if constexpr (requires { step.in_last_look; }) field("in_last_look", step.in_last_look);
  if constexpr (requires { step.failure; }) field("action_failure", step.failure);
  if constexpr (requires { step.failing_check; }) field("failing_check", step.failing_check);
}

void plain_fields(Is<Attempt> auto& m, auto&& field) {
  std::visit([&](auto& step) { step_fields(step, field); }, m.step);
  field("at", m.at);
  field("hooks_ended", m.hooks_ended);
  field("began", m.began);
  field("reason", m.reason);
  field("by", m.by);
  field("action", m.work.action);
  field("is_maintenance", m.work.is_maintenance);
  field("was_forgotten", m.was_forgotten);
  field("requests", m.requests);
  field("for_kernel", m.for_kernel);
  field("has_systemd", m.services.has_systemd);
  field("services", m.services.running);
  field("kernel", m.kernel);
  field("owner", m.holds.owner);
  field("lock", m.holds.lock);
  field("token", m.holds.token);
  field("slots", m.holds.slots);
  field("ttl_ms", m.holds.ttl);
  field("drained", m.drained);
  field("booted", m.came_back);
  field("began_down", m.began_down);
  field("called_off", m.called_off);
  field("left_at", m.left_at);
  field("returned_at", m.returned_at);
  field("healthy_at", m.healthy_at);
  field("out_of_service_ms", m.out_of_service);
  field("late", m.late);
}

void fields(const Attempt& m, auto&& field) {
  const StepName name = name_of_step(m.step);
  field("step", name);
  plain_fields(m, field);
}

/// Version 0.1 stored a phase and at most one slot. Version 0.3 had no step for a failed action.
void fields(Attempt& m, auto&& field) {
  std::optional<StepName> name;
  StepName phase{};
  std::optional<Verdict> action_failure;
  std::string fleet_lock;
  rollout::word_field(field, "step", name);
  field("phase", phase);
  field("action_failure", action_failure);
  field("fleet_lock", fleet_lock);
  m.step = step_named(action_failure ? StepName::action_failed : name.value_or(phase));
  plain_fields(m, field);
  if (name) return;
  if (!fleet_lock.empty()) m.holds.slots = {fleet_lock};
  m.drained = m.is<Preparing, Rebooting, Returned>();
  m.came_back = m.is<Returned, Checking>();
}

void fields(Is<CoordinatorProcess> auto& m, auto&& field) {
  field("boot_id", m.boot_id);
  field("pid", m.pid);
  field("start_ticks", m.start_ticks);
  field("service", m.service);
  field("lacks_fleet", m.lacks_fleet);
}

void fields(Is<DatedText> auto& m, auto&& field) {
  field("at", m.at);
  field("text", m.text);
  rollout::word_field(field, "cause", m.cause);
  field("output", m.output.lines);
  field("command", m.output.command);
  field("code", m.code);
}

void fields(Is<RunningHook> auto& m, auto&& field) {
  field("path", m.path);
  field("since", m.since);
}

void fields(Is<Findings> auto& m, auto&& field) {
  field("at", m.at);
  field("needed_since", m.needed_since);
  field("sentinel_failure", m.sentinel_failure);
  field("blocked", m.blockers.objection);
  field("blocker_output", m.blockers.output.lines);
  field("command", m.blockers.output.command);
  field("inhibited", m.blockers.inhibitor);
  field("broken_install", m.blockers.broken_install);
  field("goes_last", m.goes_last);
  field("kernel", m.kernel);
  field("asked_dnf_for_unix_us", m.asked_dnf_for);
  field("reason", m.reason);
}

void fields(Is<FinishedRequest> auto& m, auto&& field) {
  field("id", m.id);
  field("failed", m.failed);
  field("proven", m.proven);
  field("cancelled", m.cancelled);
}

void fields(Is<KeptOrder> auto& m, auto&& field) {
  field("kind", m.order.kind);
  field("order", m.order);
  field("handle", m.handle);
}

/// What versions up to 0.3 kept in the attempt.
struct EarlierAttempt {
  std::optional<FailureStreak> repairs;
};

void fields(EarlierAttempt& m, auto&& field) { field("repairs", m.repairs); }

/// Versions up to 0.3 knew the orders of a node by their stamps.
void earlier_fields(State& m, auto&& field) {
  EarlierAttempt attempt;
  std::optional<Stamp> answered_request;
  std::optional<Stamp> last_resume;
  field("attempt", attempt);
  field("answered_request", answered_request);
  field("last_resume", last_resume);
  if (attempt.repairs) m.attempts.trouble.repairs = attempt.repairs;
  if (answered_request) m.needs.requests.finished.push_back({id_of(*answered_request)});
  if (last_resume) m.attempts.known_orders.push_back(m.obeyed_resume = id_of(*last_resume));
}

template <Is<State> T>
void fields(T& m, auto&& field) {
  field("findings", m.needs.findings);
  field("boot", m.needs.boot);
  field("last_reboot", m.needs.last_reboot);
  field("cold_boot", m.needs.cold_boot);
  field("repeats", m.needs.repeats);
  field("missed_kernel", m.needs.missed_kernel);
  field("kernel", m.needs.kernel);
  field("kept", m.needs.requests.kept);
  field("maintenance", m.needs.requests.maintenance);
  field("finished", m.needs.requests.finished);
  field("looked", m.needs.looked);

  field("highest_unix_us", m.conditions.highest_time);
  field("clock_behind_since", m.conditions.clock_behind_since);
  field("asked_looks", m.conditions.asked_looks);
  field("asked_for_need_unix_us", m.conditions.asked_for_need);

  field("attempt", m.attempts.open);
  field("awaited_row", m.conditions.awaited_row);
  field("last_owner", m.attempts.last_owner);
  field("resumed_by_fleet", m.attempts.resumed_by_fleet);
  field("checks_passed", m.attempts.health.passed);
  field("vetted", m.attempts.health.vetted);
  field("failing_health", m.attempts.health.failure);
  field("history_of", m.attempts.handle);
  field("foreign_history", m.attempts.foreign_history);
  field("history", m.attempts.history);
  field("known_orders", m.attempts.known_orders);
  field("overtaken", m.attempts.overtakes.count);
  field("newest_slot_token", m.attempts.overtakes.newest_token);
  field("yields", m.attempts.yields);
  field("not_checked", m.attempts.not_checked);
  field("stays_halted", m.attempts.stays_halted);
  field("last_failure", m.attempts.trouble.last);
  field("failing", m.attempts.trouble.stands);
  field("failures", m.attempts.trouble.total);
  field("announced", m.attempts.trouble.announced);
  field("back_off", m.attempts.trouble.aborts);
  field("repairs", m.attempts.trouble.repairs);

  field("obeyed_resume", m.obeyed_resume);
  field("standing", m.standing);
  field("standing_since_unix_us", m.standing_since);
  field("last_pass", m.last_pass);
  field("running_hook", m.running_hook);
  field("coordinator", m.coordinator);
  if constexpr (!std::is_const_v<T>) earlier_fields(m, field);
}

}  // namespace nodelock::reboot
