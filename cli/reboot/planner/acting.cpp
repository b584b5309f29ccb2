// An action in place of the reboot. It is stored as begun before it runs, so it never runs twice.
#include "cli/reboot/planner/planner.h"

namespace nodelock::reboot {

Planner::Decision Planner::begin_action() {
  attempt().requests = need()->requests;
  const rollout::FleetResume* resume = fleet_orders().last_resume_of(addressee());
  attempt().known_resume = resume != nullptr ? std::optional(resume->given) : std::nullopt;
  enter(Step::acting);
  pass_.phase = Phase::storing_action;
  pass_.action_path = format("{}/actions/{}", settings_.hooks_dir, attempt().action);
  return {{Kind::sleep}, while_preparing()};
}

/// An order is stored before its command reads the state. So either the order is seen here, or its
/// command finds that the action has begun. Nothing but the coordinator's end stops a running
/// action.
Planner::Decision Planner::run_action() {
  if (std::exchange(pass_.phase, Phase::acting) == Phase::storing_action) {
    if (const auto against = reason_to_stop()) return abort_for(*against);
  } else if (seen_.terminating) {
    end_action(interrupted_action());
    return finish_attempt();
  }
  return {{.kind = Kind::run_action, .subject = pass_.action_path},
          Verdict{.state = NodeState::rebooting,
                  .text = format("the action {} is running", attempt().action)}};
}

Verdict Planner::interrupted_action() const {
  return failed(Cause::action, format("the action {} was interrupted", attempt().action));
}

void Planner::end_action(const std::optional<Verdict>& failure) {
  Attempt& open = attempt();
  open.booted = true;
  open.returned_at = now_;
  finish_requests(failure.has_value());
  state_.back_off.reset();
  pass_ = {.trigger = pass_.trigger, .purpose = pass_.purpose, .looks = pass_.looks};
  enter(Step::returned);
  if (!failure) return;
  add_to_history(Outcome::failed, failure->text);
  const std::string text =
      failure->text +
      "; it is not run again by itself: request it again, or go on by 'nodelock-reboot resume'";
  open.action_failure = failed(Cause::action, text, failure->output);
  record_failure(*open.action_failure);
}

/// After a failed action, the node keeps its slots until a person has said how to go on.
std::optional<Planner::Decision> Planner::await_word_on_action() {
  constexpr Micros clock_slack = 3s;
  if (!attempt().action_failure) return std::nullopt;
  if (settings_.fleet() && !seen_.fleet && !seen_.answers.fleet) return Decision{{Kind::ask_fleet}};
  const rollout::FleetResume* resume = fleet_orders().last_resume_of(addressee());
  if (resume != nullptr && resume->given != attempt().known_resume &&
      resume->age + (now_.boot - fleet_orders().asked_at) <=
          attempt().returned_at->age(now_) + clock_slack) {
    accept_failed_action();
    return std::nullopt;
  }
  record_failure(*attempt().action_failure);
  return end_in_trouble(*attempt().action_failure);
}

/// The hooks and the health checks then decide whether the node is back in service.
void Planner::accept_failed_action() {
  attempt().called_off = std::exchange(attempt().action_failure, std::nullopt);
  state_.failing = false;
}

}  // namespace nodelock::reboot
