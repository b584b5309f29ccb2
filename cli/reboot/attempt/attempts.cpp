#include "cli/reboot/attempt/steps.h"
#include "cli/reboot/conditions/timing.h"
#include "cli/rollout/report/history.h"

namespace nodelock::reboot {
namespace {

void record_new_boot(const Context& c) {
  Attempt& open = c.attempt();
  if (open.has_just_rebooted(c.now)) {
    c.needs.requests.finish(open.requests);
    c.needs.record_reboot(c, open.at, open.reason);
    c.needs.record_kernel(c, open.kernel, open.for_kernel);
    c.trouble().aborts.reset();
  } else if (open.is<Locking, Preparing, Rebooting>()) {
    open.called_off = deferred(Cause::unavailable, "the node went down before its reboot was due");
    c.needs.record_kernel(c, open.kernel, open.for_kernel);
  }
  if (open.is<Maintaining>()) return enter(c, Maintaining{});
  open.came_back = true;
  open.returned_at = c.now;
  c.trouble().stands = false;
  if (open.is<ActionFailed>()) return enter(c, open.step);
  if (!open.called_off && !open.is_unplanned()) return enter(c, Returned{});
  enter(c, open.drained ? Step(Aborting{}) : Checking{});
}

void on_hook(const Context& c, const Completion& done) {
  Trouble& trouble = c.trouble();
  if (done.effect.stage == Stage::failed) return trouble.pass.notices.on_hook(done);
  part_of<HookRun>(c.attempt().step)->on_hook(done);
  if (!done.error || trouble.pass.fresh) return;
  trouble.pass.fresh = failed(
      Cause::hook, format("the hook {} {}", done.effect.subject, done.error->message), done.output);
}

void on_grant(const Context& c, const Completion& done) {
  Seeking& seeking = std::get<Locking>(c.attempt().step).pass.seeking;
  if (const auto why =
          seeking.on_answer(c.as_case(), c.attempt().holds, c.attempts.overtakes, done))
    call_off(c, *why);
}

void on_row_posted(const Context& c, const Completion& done) {
  Attempt& open = c.attempt();
  std::visit(
      [](auto& step) {
        if constexpr (requires { step.pass.has_posted; }) step.pass.has_posted = true;
      },
      open.step);
  if (!done.error) return;
  if (open.is<Releasing>()) {
    for (const std::string& slot : std::vector(open.holds.slots)) on_release(c, {true, slot}, done);
  } else if (const auto why =
                 cannot_ask(c, done.error, "the fleet to show that this node leaves")) {
    call_off(c, *why);
  }
}

}  // namespace

std::optional<Need> Context::need() const {
  const auto* rebooting = owns_attempt() ? std::get_if<Rebooting>(&attempt().step) : nullptr;
  const bool is_bound = (owns_attempt() && attempt().is<Locking, Preparing, Acting>()) ||
                        (rebooting != nullptr && rebooting->in_last_look);
  if (is_bound) return needs.of_work(*this, attempt().work);
  // Only a new request can be a person's answer to work that has gone wrong.
  return needs.first(*this, attempts.open ? &attempts.known_orders : nullptr);
}

Case Context::as_case() const {
  Case c{*this, needs, conditions, need()};
  c.owner = attempts.owner();
  c.stays_halted = attempts.stays_halted;
  if (!attempts.open) return c;
  const Attempt& open = attempt();
  c.holds = &open.holds;
  c.owns_attempt = open.pass.is_own;
  c.is_down = c.owns_attempt ? open.began_down : open.is_out_of_service();
  if (!c.owns_attempt) return c;

  if (const auto* locking = std::get_if<Locking>(&open.step); locking != nullptr && !reports_only())
    c.waited = now.boot - locking->pass.seeking.since();
  if (open.hooks_ended)
    c.delay_left = std::max<Micros>(c.delay_left - open.hooks_ended->age(now), 0s);
  if (open.is<Rebooting>()) c.since_renewal = open.at.age(now);
  return c;
}

Decision begin_attempt(const Context& c, const Verdict& ready) {
  const Case before = c.as_case();
  Objection holders = full_group(before, time_to_wait(before));
  if (!holders) holders = outlasting_jobs(before);

  const Need& need = *before.need;
  Attempt next{.step = Locking{{{Seeking(c.now.boot)}}},
               .at = c.now,
               .began = c.now,
               .reason = need.reason,
               .by = need.by,
               .work = need.work,
               .for_kernel = c.needs.findings.kernel,
               .kernel = c.seen.kernel,
               .holds = {.owner = format("reboot-{:016x}", c.seen.random), .lock = c.settings.lock},
               .pass = {{.is_own = true}}};
  if (const auto& open = c.attempts.open) {
    if (!open->is_unplanned())
      next.holds = {open->holds.owner, open->holds.lock, 0, open->holds.slots, open->holds.ttl};
    next.services = open->services;
    next.drained = open->drained;
    next.came_back = open->came_back;
    next.began_down = open->is_out_of_service();
    next.left_at = open->left_at;
    next.returned_at = open->returned_at;
  }
  next.holds.ttl = std::max(next.holds.ttl, c.settings.lock_ttl);
  c.attempts.last_owner = next.holds.owner;
  c.attempts.open = std::move(next);
  c.trouble().repairs.reset();
  c.trouble().pass = {{.obeys_back_off = false}};
  return store_first(holders.value_or(ready));
}

Next go_on(const Context& c) {
  Attempt& open = c.attempt();
  if (auto* step = std::get_if<Maintaining>(&open.step)) return go_on(c, *step);
  if (!open.is<Locking, Preparing, Rebooting, Acting>()) {
    if (auto first = before_returning(c)) return first;
  } else if (!open.pass.is_own && !open.awaits_reboot(c.seen.command_run_for, c.now)) {
    return call_off(c, deferred(Cause::unavailable, "the coordinator was interrupted"));
  }
  return std::visit([&](auto& step) { return go_on(c, step); }, open.step);
}

void catch_up(const Context& c, bool is_resumed) {
  const auto& open = c.attempts.open;
  if (open && open->is<Acting>() && !open->pass.is_own) end_action(c, "was interrupted");
  if (is_resumed) {
    c.trouble().clear();
    c.attempts.stays_halted = false;
  }
  if (open && open->at.is_across_a_reboot(c.now) && !c.seen.settings_unknown) record_new_boot(c);
  if (is_resumed && open && open->is<ActionFailed>()) accept_failed_action(c);
}

void on_completion(const Context& c, const Completion& done) {
  using enum Effect::Kind;
  switch (done.effect.kind) {
    case take_lock:
      return on_grant(c, done);
    case renew_locks:
      return on_renewal(c, done);
    case extend_holds:
      return on_extension(c, done);
    case release_lock:
      return on_release(c, done.effect.locks.front(), done);
    case resume_lock:
      c.attempts.pass.has_tried_resume = true;
      if (!done.error) c.attempts.resumed_by_fleet = false;
      return;
    case run_hook:
      return on_hook(c, done);
    case check_health:
      return on_health(c, done);
    case reboot:
      return on_reboot_command(c, done);
    case run_action:
      return end_action(c, done.error ? std::optional(done.error->message) : std::nullopt,
                        done.output);
    case post_row:
      return on_row_posted(c, done);
    default:
      return;
  }
}

void enter(const Context& c, Step next) {
  c.attempt().enter(std::move(next), c.now);
  c.trouble().repairs.reset();
}

Next call_off(const Context& c, const Verdict& why) {
  Attempt& open = c.attempt();
  Trouble& trouble = c.trouble();
  open.called_off = why;
  const bool bad_file = why.code == Code::config;
  const bool was_refused = why.cause == Cause::config && !bad_file;
  if (why.cause == Cause::hook || why.cause == Cause::reboot_command || was_refused)
    trouble.record(why, c.now);
  // A pause, a bad config file and a halt need no back-off, since only a person ends them.
  const bool needs_person = why.cause == Cause::pause || bad_file || why.state == NodeState::halted;
  if (open.drained && !needs_person) add_to(trouble.aborts, why, c.now);
  trouble.pass.fresh.reset();
  open.pass.committed_at.reset();
  enter(c, open.drained ? Step(Aborting{}) : open.came_back ? Step(Checking{}) : Releasing{});
  return std::nullopt;
}

Next next_hook(const Context& c, const HookRun& hooks, Stage stage, const Verdict& meanwhile) {
  const auto listed = c.seen.hooks.find(stage);
  if (listed != c.seen.hooks.end() && !listed->second.failure.empty())
    c.trouble().pass.fresh = failed(Cause::hook, listed->second.failure);
  return hooks.next_hook(c, stage, meanwhile);
}

void remember_orders(const Context& c) {
  std::vector<std::string>& known = c.attempts.known_orders;
  std::vector<Order> orders = c.needs.requests.open(c);
  orders.insert(orders.end(), c.seen.orders.all.begin(), c.seen.orders.all.end());
  for (const Order& order : orders) {
    if (!has(known, order.id)) known.push_back(order.id);
  }
}

bool is_new(const Context& c, const Order* order) {
  return order != nullptr && !has(c.attempts.known_orders, order->id);
}

Next lift_own_halt(const Context& c, bool is_healthy) {
  if (c.attempts.pass.has_tried_resume) return std::nullopt;
  if (!c.seen.answers.locks) return Decision{look_at_locks(c.as_case())};
  const LockName lock{false, c.settings.lock};
  const LockView& view = c.seen.answers.locks->at(lock);
  if (!view.is(Code::halted) || view.error->owner != c.attempts.owner()) {
    // An order that has found no halt does not count for a later halt.
    if (view.is_known()) c.attempts.resumed_by_fleet = false;
    return std::nullopt;
  }
  if (!c.attempts.resumed_by_fleet) {
    if (!is_healthy || view.error->cause != EventKind::expired) return std::nullopt;
    c.attempts.stays_halted = !c.settings.fleet();
  }
  return Decision{{Effect::Kind::resume_lock, {lock}}, halt_among(c.as_case(), true), true};
}

void add_to_history(const Context& c, Outcome outcome, const std::string& detail) {
  constexpr std::size_t detail_bytes = 512;
  const Need need = c.need().value_or(Need{});
  Attempt open = c.attempts.open.value_or(Attempt{.at = c.now,
                                                  .reason = need.reason,
                                                  .by = need.by,
                                                  .work = need.work,
                                                  .kernel = c.seen.kernel});
  if (open.left_at && !open.is<Soaking, Releasing>())
    open.out_of_service = to_millis(open.left_at->age(c.now));
  rollout::add_to_history(
      c.attempts.history,
      {.reason = open.reason,
       .began = open.began.value_or(open.at).wall,
       .ended = c.now.wall,
       .kernel_before = open.kernel,
       .kernel_after = open.came_back ? std::optional(c.seen.kernel) : std::nullopt,
       .outcome = outcome,
       .detail = std::string(shortened(detail, detail_bytes)),
       .by = open.by,
       .action = open.work.action,
       .out_of_service = open.out_of_service},
      c.attempts.foreign_history + 1);
}

}  // namespace nodelock::reboot
