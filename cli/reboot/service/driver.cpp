#include "cli/reboot/service/driver.h"

namespace nodelock::reboot {
namespace {

using Kind = Action::Kind;

/// Returns whether the world may have changed by the time that `action` is over.
bool outdates_answers(const Action& action) {
  return action.kind == Kind::take_lock || action.kind == Kind::run_hook ||
         action.kind == Kind::check_health || action.kind == Kind::resume_lock ||
         action.kind == Kind::release_lock || (action.kind == Kind::sleep && action.span > 0ms);
}

}  // namespace

Plan Driver::decide(const Memory& memory, Observations& seen) {
  const Settings& settings = world_.observe(seen);
  return plan(settings, memory, seen, world_.now());
}

Plan Driver::make_pass(const Pass& pass) {
  Memory memory{state_, pass};
  Observations seen;
  for (;;) {
    Plan next = decide(memory, seen);
    if (next.memory.state != stored_) {
      const std::string fault = world_.store(next.memory.state);
      if (fault.empty()) {
        stored_ = next.memory.state;
      } else if (seen.storage_fault.empty()) {
        // Knowing of the fault, the planner chooses only what is safe without a record.
        seen.storage_fault = fault;
        continue;
      }
    }
    memory = next.memory;
    seen.completion.reset();
    carry_out(next, memory, seen);
    if (next.action.kind == Kind::end_pass) {
      state_ = std::move(memory.state);
      return next;
    }
  }
}

/// The planner is asked again and again while the action runs. If it then wants something else, the
/// action is broken off, and the pass goes on from that new plan.
void Driver::carry_out(const Plan& plan, Memory& memory, Observations& seen) {
  const Action& action = plan.action;
  bool broken_off = false;
  const Stop stop = [&] {
    if (broken_off) return true;
    Plan other = decide(memory, seen);
    broken_off = !other.action.is_same_work(action);
    if (broken_off) memory = std::move(other.memory);
    return broken_off;
  };

  if (action.only_looks()) {
    world_.look(action, memory.state, seen, stop);
    // The locks and the fleet's orders are asked after the commands, which take time.
    if (action.kind == Kind::ask_sentinel || action.kind == Kind::ask_blockers) {
      seen.answers.locks.reset();
      seen.answers.fleet.reset();
    }
    return;
  }
  if (outdates_answers(action)) seen.answers = {};
  const bool must_finish = action.kind == Kind::reboot || action.failure.has_value();
  Completion completion = world_.act(plan, must_finish ? Stop([] { return false; }) : stop);
  if (outdates_answers(action)) seen.answers = {};

  completion.action = action;
  if (action.kind == Kind::remove_request && completion.error)
    seen.storage_fault = completion.error->message;
  if (!broken_off) seen.completion = std::move(completion);
}

Plan Driver::foresee(const Pass& pass, Observations& seen) {
  Memory memory{state_, pass};
  for (;;) {
    Plan next = decide(memory, seen);
    if (!next.action.only_looks()) return next;
    memory = std::move(next.memory);
    world_.look(next.action, memory.state, seen, [] { return false; });
  }
}

}  // namespace nodelock::reboot
