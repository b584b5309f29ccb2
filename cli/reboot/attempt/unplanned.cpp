#include "cli/reboot/attempt/unplanned.h"

#include "cli/reboot/attempt/steps.h"
#include "cli/rollout/report/history.h"

namespace nodelock::reboot {
namespace {

constexpr const char* by_hand = "a boot that the coordinator did not make";

bool is_in_this_boot(const std::optional<Stamp>& stamp, const Stamp& now) {
  return stamp && !stamp->is_across_a_reboot(now);
}

/// The numbers go on from those in the fleet's history, which they would otherwise overwrite.
void continue_history(const Context& c) {
  Attempts& attempts = c.attempts;
  const rollout::Identity& identity = c.seen.identity;
  const std::int64_t last =
      attempts.history.empty() ? attempts.foreign_history : attempts.history.back().number;
  const std::string before = std::exchange(attempts.handle, identity.handle);
  if (!before.empty() && before != identity.handle) attempts.foreign_history = last;
  const std::int64_t posted = identity.earlier ? identity.earlier->row.history.number : 0;
  if (last >= posted) return;
  for (PastAttempt& past : attempts.history) past.number += posted;
  attempts.foreign_history += posted;
}

/// The node was out of service when it lost its state. It is undrained and checked, and whatever
/// work it had begun is not done again.
void recover_attempt(const Context& c, const rollout::Row& row, bool has_booted) {
  const rollout::Absence& absence = *row.absence;
  Stamp left_at = c.now;
  left_at.boot -= c.now.wall - absence.since;
  left_at.wall = absence.since;
  Attempt open{.step = Returned{},
               .at = c.now,
               .began = left_at,
               .reason = absence.reason,
               .by = absence.by,
               .work = {absence.action, absence.maintenance_until.has_value()},
               .kernel = row.kernel,
               .holds = {absence.owner, row.lock, 0, absence.slots, c.settings.lock_ttl},
               .drained = true,
               .came_back = true,
               .left_at = left_at,
               .returned_at = c.now,
               .was_forgotten = true,
               .late = !row.owner.empty() && c.now.wall > absence.since + c.settings.lock_ttl};
  const bool is_back = row.state == NodeState::recovering || row.cause == Cause::health;
  if (absence.maintenance_until) {
    open.step = Maintaining{};
    const Order order{.kind = OrderKind::maintenance,
                      .id = absence.owner,
                      .at = c.now,
                      .by = absence.by,
                      .reason = absence.reason,
                      .length = to_millis(*absence.maintenance_until - c.now.wall)};
    if (!c.needs.requests.maintenance)
      c.needs.requests.maintenance = {order, c.seen.identity.handle};
  } else if (is_back || (open.work.is_reboot() && has_booted)) {
    c.needs.requests.finish(absence.requests);
  } else if (!open.work.is_reboot() && !row.owner.empty()) {
    c.needs.requests.finish(absence.requests, {.failed = true});
    open.called_off =
        failed(Cause::action, format("the action {} was interrupted", absence.action));
    open.step = ActionFailed{*open.called_off};
  } else {
    open.called_off = deferred(Cause::unavailable, "the coordinator has lost its state");
    open.step = Aborting{};
  }
  c.attempts.last_owner = absence.owner;
  c.attempts.open = std::move(open);
  remember_orders(c);
}

}  // namespace

void notice_boot(const Context& c) {
  const Needs& needs = c.needs;
  if (c.attempts.open || !needs.boot || is_in_this_boot(needs.boot, c.now)) return;
  rollout::add_to_history(c.attempts.history,
                          {.reason = by_hand,
                           .began = c.now.wall,
                           .ended = c.now.wall,
                           .kernel_before = needs.kernel,
                           .kernel_after = c.seen.kernel,
                           .outcome = Outcome::booted},
                          c.attempts.foreign_history + 1);
  c.needs.record_kernel(c, needs.kernel, needs.findings.kernel);
  // A canary may have been given an update that no pass has seen.
  const bool has_new_kernel = !needs.kernel.empty() && needs.kernel != c.seen.kernel;
  if (needs.findings.needed_since || has_new_kernel || c.settings.soak > 0ms) vet_boot(c, by_hand);
}

void read_back(const Context& c) {
  if (!c.seen.identity.is_known()) return;
  continue_history(c);
  const auto& earlier = c.seen.identity.earlier;
  if (!earlier || !earlier->row.abilities || (c.attempts.open && !c.attempt().is_unplanned()))
    return;
  const rollout::Row& row = earlier->row;
  const bool has_booted = row.abilities->boot != c.needs.name_of_boot();
  if (row.absence && !row.absence->owner.empty()) {
    if (row.absence->owner != c.attempts.last_owner) recover_attempt(c, row, has_booted);
  } else if (row.absence || (has_booted && (row.needed_since || row.kernel != c.seen.kernel ||
                                            c.settings.soak > 0ms))) {
    vet_boot(c, by_hand);
  }
}

void vet_boot(const Context& c, const std::string& reason) {
  if (c.attempts.open || is_in_this_boot(c.attempts.health.vetted, c.now)) return;
  c.attempts.open = {.step = Checking{},
                     .at = c.now,
                     .began = c.now,
                     .reason = reason,
                     .kernel = c.seen.kernel,
                     .holds = {.lock = c.settings.lock},
                     .came_back = true,
                     .returned_at = c.now};
  c.trouble().stands = false;
  c.trouble().repairs.reset();
  remember_orders(c);
}

bool watches_health(const Context& c) {
  return c.settings.watches_health() && !c.attempts.is_out_of_service() && !c.reports_only() &&
         c.trigger != Trigger::closing;
}

void record_health(const Context& c) {
  Health& health = c.attempts.health;
  if (!c.settings.watches_health()) health.failure.reset();
  if (!c.seen.health || !watches_health(c)) return;
  if (const auto& failure = c.seen.health->failure) {
    health.failure = {health.failure ? health.failure->at : c.now, failure->text, Cause::health,
                      failure->output};
    return;
  }
  health.failure.reset();
  if (!is_in_this_boot(health.passed, c.now)) health.passed = c.now;
}

Objection why_down(const Context& c) {
  const Health& health = c.attempts.health;
  if (!c.settings.fleet() || c.attempts.is_out_of_service()) return std::nullopt;
  if (c.seen.terminating && c.is_service())
    return down(Cause::stopped, "the coordinator has been stopped");
  if (health.failure) return down(Cause::health, health.failure->text, health.failure->output);
  if (!watches_health(c) || is_in_this_boot(health.passed, c.now)) return std::nullopt;
  return down(Cause::health, "the health checks have not passed in this boot yet");
}

}  // namespace nodelock::reboot
