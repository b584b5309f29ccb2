// The soak: a healthy node keeps its slots for a while, and goes on checking.
#include "cli/reboot/planner/planner.h"
#include "protocol/base/duration.h"

namespace nodelock::reboot {

/// Returns nullopt once the soak is over.
std::optional<Planner::Decision> Planner::soak() {
  Attempt& open = attempt();
  const LockName own_lock{false, open.lock};
  if (!pass_.locks_tried.contains(own_lock)) return release_of(own_lock);
  if (reports_only()) return end_pass(while_soaking());
  if (now_.boot < pass_.sleep_until) return sleep_until(pass_.sleep_until, while_soaking());
  if (auto check = next_check()) return check;
  open.failing_check.reset();
  pass_.checking_since.reset();

  const Micros left = settings_.soak - open.healthy_at->age(now_);
  if (left <= 0s && !seen_.config_still_at) {
    pass_.locks_tried.clear();
    enter(Step::releasing);
    return std::nullopt;
  }
  // Only a node that passes its checks renews its slots, so one that fails has one lock-ttl left.
  if (!open.slots.empty() && now_.boot >= pass_.extend_at) {
    Action extension{.kind = Kind::extend_slots, .span = settings_.lock_ttl};
    for (const std::string& slot : open.slots) extension.locks.push_back({true, slot});
    return Decision{extension, while_soaking()};
  }
  const Micros pause =
      std::clamp<Micros>(std::min(settings_.soak, settings_.lock_ttl) / 5, 1s, 10s);
  pass_.checks_passed.clear();
  pass_.sleep_until = now_.boot + (left > 0s ? std::min(pause, left) : pause);
  return sleep_until(pass_.sleep_until, while_soaking());
}

Verdict Planner::while_soaking() const {
  if (const auto& check = attempt().failing_check)
    return {NodeState::recovering,
            Cause::soak,
            std::nullopt,
            format("the node is in its soak, and {}", check->text),
            format("the node is in its soak, and {}", check->text),
            check->output};
  const Micros left = std::max<Micros>(settings_.soak - attempt().healthy_at->age(now_), 0s);
  return {NodeState::recovering, Cause::soak, std::nullopt,
          format("the node is healthy, and is watched for another {} before others go on",
                 format_duration(left)),
          "the node is healthy, and is watched before others go on"};
}

}  // namespace nodelock::reboot
