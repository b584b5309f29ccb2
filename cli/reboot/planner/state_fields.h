// The stored form of the state and the orders: format 1. Fields are only ever added to it.
#pragma once

#include "cli/reboot/planner/state.h"

namespace nodelock::reboot {

constexpr int state_format = 1;

void fields(Is<Stamp> auto& m, auto&& field) {
  field("unix_us", m.wall);
  field("boot_us", m.boot);
  field("boot_id", m.boot_id);
  field("soft_reboots", m.soft_reboots);
  field("clock_behind", m.clock_behind);
}

void fields(Is<RebootRequest> auto& m, auto&& field) {
  field("at", m.at);
  field("reason", m.reason);
  field("now", m.now);
  field("first_given_unix_us", m.first_given);
  field("by", m.by);
  field("action", m.action);
  field("id", m.id);
}

void fields(Is<Pause> auto& m, auto&& field) {
  field("at", m.at);
  field("length_ms", m.length);
  field("reason", m.reason);
}

void fields(Is<Verdict> auto& m, auto&& field) {
  field("state", m.state);
  rollout::word_field(field, "cause", m.cause);
  field("code", m.code);
  field("text", m.text);
  field("steady_text", m.steady_text);
  field("output", m.output);
  field("needs_person", m.needs_person);
}

void fields(Is<FailureStreak> auto& m, auto&& field) {
  field("count", m.count);
  field("at", m.at);
  field("why", m.why);
}

void plain_fields(Is<Attempt> auto& m, auto&& field) {
  field("at", m.at);
  field("began", m.began);
  field("reason", m.reason);
  field("kernel", m.kernel);
  field("owner", m.owner);
  field("lock", m.lock);
  field("token", m.token);
  field("slots", m.slots);
  field("ttl_ms", m.ttl);
  field("hooks_done", m.hooks_done);
  field("hooks_ended", m.hooks_ended);
  field("for_sentinel", m.for_sentinel);
  field("drained", m.drained);
  field("booted", m.booted);
  field("called_off", m.called_off);
  field("repairs", m.repairs);
  field("in_last_look", m.in_last_look);
  field("failing_check", m.failing_check);
  field("by", m.by);
  field("action", m.action);
  field("requests", m.requests);
  field("began_down", m.began_down);
  field("left_at", m.left_at);
  field("returned_at", m.returned_at);
  field("healthy_at", m.healthy_at);
  field("out_of_service_ms", m.out_of_service);
  field("late", m.late);
  field("action_failure", m.action_failure);
  field("known_resume_unix_us", m.known_resume);
}

void fields(const Attempt& m, auto&& field) {
  plain_fields(m, field);
  field("step", m.step);
}

void fields(Attempt& m, auto&& field) {
  std::optional<Step> step;
  std::string fleet_lock;
  plain_fields(m, field);
  rollout::word_field(field, "step", step);
  field("phase", m.step);
  field("fleet_lock", fleet_lock);
  if (step) {
    m.step = *step;
    return;
  }
  if (!fleet_lock.empty()) m.slots = {fleet_lock};
  m.drained = m.step >= Step::preparing && m.step <= Step::returned;
  m.booted = m.step >= Step::returned;
}

void fields(Is<CoordinatorProcess> auto& m, auto&& field) {
  field("boot_id", m.boot_id);
  field("pid", m.pid);
  field("start_ticks", m.start_ticks);
  field("service", m.service);
}

void fields(Is<DatedText> auto& m, auto&& field) {
  field("at", m.at);
  field("text", m.text);
  rollout::word_field(field, "cause", m.cause);
  field("output", m.output);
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
  field("blocked", m.blocked);
  field("blocker_output", m.blocker_output);
  field("inhibited", m.inhibited);
  field("reason", m.reason);
}

void fields(Is<FinishedRequest> auto& m, auto&& field) {
  field("id", m.id);
  field("failed", m.failed);
  field("proven", m.proven);
}

void fields(Is<State> auto& m, auto&& field) {
  field("attempt", m.attempt);
  field("findings", m.findings);
  field("standing", m.standing);
  field("standing_since_unix_us", m.standing_since);
  field("last_pass", m.last_pass);
  field("last_failure", m.last_failure);
  field("failing", m.failing);
  field("last_reboot", m.last_reboot);
  field("answered_request", m.answered_request);
  field("last_owner", m.last_owner);
  field("history", m.history);
  field("failures", m.failures);
  field("announced", m.announced);
  field("last_resume", m.last_resume);
  field("back_off", m.back_off);
  field("repeats", m.repeats);
  field("overtaken", m.overtaken);
  field("newest_slot_token", m.newest_slot_token);
  field("finished", m.finished);
  field("looked", m.looked);
  field("asked_looks", m.asked_looks);
  field("asked_for_need_unix_us", m.asked_for_need);
  field("boot", m.boot);
  field("highest_unix_us", m.highest_time);
  field("clock_behind_since", m.clock_behind_since);
  field("coordinator", m.coordinator);
  field("running_hook", m.running_hook);
}

}  // namespace nodelock::reboot
