#include "cli/reboot/driver/driver.h"

namespace nodelock::reboot {
namespace {

/// Returns whether the world may have changed by the time that `effect` is over.
bool outdates_answers(const Effect& effect) {
  using enum Effect::Kind;
  if (effect.kind == sleep) return effect.span > 0ms;
  return effect.kind != reboot && effect.kind != post_row && effect.kind != remove_spent_orders &&
         effect.kind != end_pass;
}

}  // namespace

Plan Driver::decide(const Memory& memory, Observations& seen) {
  const std::int64_t version = seen.settings_version;
  const Settings& settings = world_.observe(seen);
  if (seen.settings_version != version) seen.answers = {};
  if (seen.sentinel_file) seen.answers.sentinel = seen.sentinel_file;
  return plan(settings, memory, seen, world_.machine().now());
}

Plan Driver::make_pass(Trigger trigger) {
  Memory memory(state_, trigger);
  Observations seen;
  for (;;) {
    Plan next = decide(memory, seen);
    if (next.stores_first() && next.memory.state != stored_) {
      const std::string fault = world_.machine().store(next.memory.state);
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
    if (next.effect.kind == Effect::Kind::end_pass) {
      state_ = std::move(memory.state);
      return next;
    }
  }
}

/// The planner is asked again and again while the effect lasts. If it then wants something else,
/// the effect is broken off, and the pass goes on from that new plan.
void Driver::carry_out(const Plan& plan, Memory& memory, Observations& seen) {
  const Effect& effect = plan.effect;
  bool broken_off = false;
  const Stop stop = [&] {
    if (broken_off) return true;
    Plan other = decide(memory, seen);
    const auto is_down = [](const Memory& each) {
      return each.state.attempts.health.failure.has_value();
    };
    // A change of the node's health must reach its row at once.
    broken_off = !other.effect.is_same_work(effect) || is_down(other.memory) != is_down(memory);
    if (broken_off) memory = std::move(other.memory);
    return broken_off;
  };

  if (effect.only_looks()) {
    const std::int64_t version = seen.settings_version;
    world_.look(effect, memory.state, seen, stop);
    if (seen.settings_version != version) seen.answers = {};
    // The locks and the fleet's orders are asked after the commands, which take time.
    if (effect.kind == Effect::Kind::ask_sentinel || effect.kind == Effect::Kind::ask_blockers ||
        effect.kind == Effect::Kind::ask_last_if) {
      seen.answers.locks.reset();
      seen.answers.rows.reset();
      seen.answers.awaited_row.reset();
      seen.answers.fleet.reset();
    }
    return;
  }
  if (outdates_answers(effect)) seen.answers = {};
  if (effect.kind == Effect::Kind::take_lock) seen.hooks.clear();
  // The plan may be older than a slow sync, and a hook that drains does harm from its first moment.
  if (effect.kind == Effect::Kind::run_hook && effect.stage == Stage::pre_reboot && stop()) return;
  // The hooks of abort.d and failed.d run because something has stopped already.
  const bool must_finish = effect.failure.has_value();
  Completion completion = world_.act(plan, must_finish ? Stop(never_stop) : stop);
  if (outdates_answers(effect)) seen.answers = {};

  completion.effect = effect;
  if (effect.kind == Effect::Kind::remove_spent_orders && completion.error)
    seen.storage_fault = completion.error->message;
  if (!broken_off) seen.completion = std::move(completion);
}

}  // namespace nodelock::reboot
