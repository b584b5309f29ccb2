#include "cli/reboot/attempt/attempt.h"

#include "protocol/base/check.h"

namespace nodelock::reboot {
namespace {

/// The table of transitions. A boot starts the recovery anew from any step.
bool may_follow(StepName from, StepName to, bool has_booted) {
  using enum StepName;
  const auto is_one_of = [&](auto... steps) { return ((to == steps) || ...); };
  if (has_booted) return is_one_of(action_failed, maintaining, aborting, returned, checking);
  switch (from) {
    case locking:
      return is_one_of(preparing, aborting, checking, releasing);
    case preparing:
      return is_one_of(rebooting, aborting);
    case rebooting:
      return is_one_of(acting, maintaining, aborting);
    case acting:
      return is_one_of(returned, action_failed, aborting);
    case action_failed:
    case maintaining:
      return is_one_of(returned);
    case aborting:
      return is_one_of(checking, releasing);
    case returned:
      return is_one_of(checking);
    case checking:
      return is_one_of(healthy);
    case healthy:
      return is_one_of(soaking, releasing);
    case soaking:
      return is_one_of(checking, releasing);
    case releasing:
      break;
  }
  return false;
}

}  // namespace

Step step_named(StepName name) {
  static const std::array<Step, std::variant_size_v<Step>> steps{
      Locking{},  Preparing{}, Rebooting{}, Acting{},  ActionFailed{}, Maintaining{},
      Aborting{}, Returned{},  Checking{},  Healthy{}, Soaking{},      Releasing{}};
  return steps.at(static_cast<std::size_t>(name));
}

bool Attempt::awaits_reboot(const std::optional<Stamp>& command_run_for, const Stamp& now) const {
  const auto* rebooting = std::get_if<Rebooting>(&step);
  return rebooting != nullptr && !at.is_across_a_reboot(now) &&
         (!rebooting->in_last_look || command_run_for == at);
}

bool Attempt::has_just_rebooted(const Stamp& now) const {
  return is<Rebooting>() && work.is_reboot() && at.is_across_a_reboot(now);
}

std::string Attempt::deed() const {
  if (work.is_maintenance) return "the maintenance is over";
  return work.is_reboot() ? "the node has rebooted" : format("the action {} has run", work.action);
}

StepName Attempt::phase() const {
  if (is<Locking>() || (is<Releasing>() && !came_back)) return StepName::locking;
  if (is<Preparing, Aborting>()) return StepName::preparing;
  if (is<Rebooting, Acting, Maintaining>()) return StepName::rebooting;
  return is<Returned, ActionFailed>() ? StepName::returned : StepName::checking;
}

void Attempt::enter(Step next, const Stamp& now) {
  invariant(may_follow(name_of_step(step), name_of_step(next), at.is_across_a_reboot(now)),
            "an attempt goes by its table of transitions");
  const bool was_back = is<Soaking, Releasing>();
  step = std::move(next);
  at = now;
  if (left_at && !was_back && is<Soaking, Releasing>())
    out_of_service = to_millis(left_at->age(now));
}

void Attempt::forget_pass() {
  pass = {};
  holds.pass = {};
  if (auto* hooks = part_of<HookRun>(step)) hooks->hooks_pass = {};
  std::visit(
      [](auto& each) {
        if constexpr (requires { each.pass; }) each.pass = {};
      },
      step);
}

}  // namespace nodelock::reboot
