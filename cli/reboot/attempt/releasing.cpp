// How an attempt ends: the release of its holds, and its entry in the history.
#include "cli/reboot/attempt/steps.h"
#include "cli/reboot/conditions/node.h"

namespace nodelock::reboot {
namespace {

/// By this much a hold in the fleet may outlast its TTL, as this node counts it.
constexpr Micros expiry_slack = 10s;

void record_outcome(const Context& c) {
  const Attempt& open = c.attempt();
  const auto& called_off = open.called_off;
  if (open.is_unplanned()) return;
  if (open.was_forgotten && open.late)
    return add_to_history(c, Outcome::lost, "its hold ended, and it came back without its state");
  if (const auto missed = missed_kernel(c.as_case());
      missed && !called_off && open.work.is_reboot())
    return add_to_history(c, Outcome::failed, missed->text);
  if (!called_off && open.late)
    return add_to_history(c, Outcome::late, "its hold had ended before it was healthy");
  if (!called_off && open.work.is_maintenance) return add_to_history(c, Outcome::maintained, "");
  if (!called_off)
    return add_to_history(c, open.work.is_reboot() ? Outcome::rebooted : Outcome::done,
                          c.attempts.not_checked ? rollout::about_no_check : "");
  // A failed action is in the history already.
  if (called_off->cause == Cause::action && open.returned_at) return;
  if (called_off->cause == Cause::no_reboot)
    return add_to_history(c, Outcome::no_reboot, called_off->text);
  if (called_off->state == NodeState::failed)
    return add_to_history(c, Outcome::failed, called_off->text);
  if (open.holds.token != 0 || open.came_back)
    add_to_history(c, open.pass.is_own ? Outcome::aborted : Outcome::interrupted,
                   called_off->steady_text);
}

Next close_attempt(const Context& c) {
  record_outcome(c);
  const Attempt closed = *std::exchange(c.attempts.open, std::nullopt);
  Trouble& trouble = c.trouble();
  if (closed.came_back) c.attempts.health = {.passed = c.now, .vetted = c.now};
  trouble.pass.fresh.reset();
  trouble.repairs.reset();

  if (closed.is_unplanned()) return std::nullopt;
  c.attempts.last_owner = closed.holds.owner;
  if (!closed.called_off) {
    trouble.pass.retry_at = c.now.boot;
    c.attempts.yields = 0;
    if (const auto missed = missed_kernel(c.as_case())) return end_pass(*missed);
    const std::string deed =
        closed.deed() + (closed.work.is_reboot() ? " and is" : ", and the node is");
    return end_pass({.text = c.attempts.not_checked
                                 ? format("{} back, but {}", deed, rollout::about_no_check)
                                 : deed + " healthy"});
  }
  if (!closed.pass.is_own) return std::nullopt;
  Verdict verdict = *closed.called_off;
  // An order that became unreadable has only put this reboot off. The next pass fails on it.
  if (verdict.cause == Cause::storage && c.seen.storage_fault.empty()) verdict.code = Code::busy;
  return end_pass(verdict);
}

}  // namespace

Next go_on(const Context& c, Releasing& step) {
  const Attempt& open = c.attempt();
  // Only now can the sentinel say whether the reboot has cleared it.
  if (open.has_succeeded() && c.needs.repeats > 0 && !c.seen.answers.sentinel &&
      !c.seen.terminating)
    return Decision{{Effect::Kind::ask_sentinel}};

  for (const LockName& lock : open.holds.locks()) {
    if (step.pass.tried.contains(lock)) continue;
    // The row has to stop naming a slot before the release, or the node would look lost.
    const bool row_names_slots = c.settings.fleet() && (open.left_at || open.came_back);
    if (lock.fleet && row_names_slots && !step.pass.has_posted)
      return Decision{{Effect::Kind::post_row}, while_finishing(c)};
    return release_of(c, lock);
  }
  if (auto resume = open.late ? lift_own_halt(c, true) : std::nullopt) return resume;

  // Nothing has renewed the holds in this step, so after their TTL none is left to release.
  const bool lapsed =
      open.at.age(c.now) > std::max(open.holds.ttl, c.settings.lock_ttl) + expiry_slack;
  const auto& fresh = c.trouble().pass.fresh;
  return fresh && !lapsed ? end_in_trouble(c, *fresh) : close_attempt(c);
}

Decision release_of(const Context& c, const LockName& lock) {
  const Attempt& open = c.attempt();
  Effect release{
      .kind = Effect::Kind::release_lock, .locks = {lock}, .subject = "the reboot was called off"};
  if (open.has_succeeded()) {
    const auto longest = open.pass.longest_delays.find(lock);
    release.subject = format("{} and {}", open.work.is_reboot() ? "rebooted" : "done",
                             c.attempts.not_checked ? "not checked" : "healthy");
    release.span = longest != open.pass.longest_delays.end()
                       ? longest->second
                       : c.settings.release_delay_of(lock.fleet);
  }
  return {release, while_finishing(c)};
}

Verdict cannot_release(const Attempt& attempt, const LockName& lock, const Error& error) {
  return {attempt.came_back ? NodeState::recovering : NodeState::deferred,
          attempt.came_back ? std::nullopt : std::optional(Cause::unavailable), error.code,
          format("{} cannot be released: {}", lock.name, error.message),
          format("{} cannot be released", lock.name)};
}

void on_release(const Context& c, const LockName& lock, const Completion& done) {
  Attempt& open = c.attempt();
  open.holds.pass.granted.erase(lock);
  open.late = open.late || (done.had_expired && open.came_back);
  // A healthy node must not halt its lock because the max-ttl was lowered during its reboot.
  if (done.error && done.error->max_ttl &&
      open.pass.longest_delays.emplace(lock, *done.error->max_ttl).second)
    return;
  // A state file of version 0.1 can list a slot that was never requested.
  const bool never_asked =
      lock.fleet && !open.began && open.holds.token == 0 && !c.settings.fleet();
  const bool is_gone = !done.error || never_asked;
  if (lock.fleet && is_gone) std::erase(open.holds.slots, lock.name);

  if (auto* releasing = std::get_if<Releasing>(&open.step)) {
    releasing->pass.tried.insert(lock);
    if (!is_gone) c.trouble().pass.fresh = cannot_release(open, lock, *done.error);
  } else if (auto* soaking = std::get_if<Soaking>(&open.step)) {
    soaking->pass.has_released_lock = true;  // after the soak, a failed release is tried again
  } else if (done.error) {
    call_off(c, refusal(lock, *done.error));
  } else if (!lock.fleet) {
    open.holds.token = 0;
  }
}

}  // namespace nodelock::reboot
