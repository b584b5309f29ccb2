// An attempt up to its reboot: the locks, the hooks, the last look, and the reboot command.
#include "cli/reboot/planner/planner.h"
#include "protocol/base/text.h"

namespace nodelock::reboot {
namespace {

/// The node's own lock is held during this wait, and keeps jobs out. So the wait only covers a
/// hand-over.
constexpr Millis slot_wait = 2s;
constexpr Millis first_poll = 250ms;
constexpr Millis longest_poll = 5s;
/// A node in several groups queues for its slots once others have gone first this often.
constexpr std::int64_t most_overtakes = 5;

Verdict started(const char* text) { return {.state = NodeState::rebooting, .text = text}; }

}  // namespace

/// If an attempt is open, the new attempt takes over its holds, and its duty to run the hooks and
/// health checks.
void Planner::begin_attempt() {
  Attempt next{.began = now_,
               .reason = need()->reason,
               .kernel = seen_.kernel,
               .owner = format("reboot-{:016x}", seen_.random),
               .lock = settings_.lock,
               .ttl = settings_.lock_ttl};
  if (const auto& open = state_.attempt) {
    next.owner = open->owner;
    next.lock = open->lock;
    next.slots = open->slots;
    next.ttl = std::max(next.ttl, open->ttl);
    next.drained = open->drained;
    next.booted = open->booted;
  }
  state_.attempt = std::move(next);
  state_.last_owner = attempt().owner;
  pass_ = {.service = pass_.service,
           .report_only = pass_.report_only,
           .attending = true,
           .waiting_since = now_.boot};
  enter(Step::locking);
}

void Planner::enter(Step step) {
  attempt().step = step;
  attempt().at = now_;
  attempt().hooks_done.clear();
  attempt().hooks_ended.reset();
  attempt().repairs.reset();
}

std::optional<Verdict> Planner::reason_to_stop() const {
  if (seen_.terminating) return deferred(Cause::unavailable, "the coordinator was told to stop");
  if (!seen_.lost_hold.empty())
    return deferred(Cause::lock, format("the lock was lost: {}", seen_.lost_hold));
  if (auto against = quick_objection()) return against;
  const auto wanted = locks_wanted();
  const bool has_all = attempt().step == Step::locking || pass_.report_only ||
                       std::all_of(wanted.begin(), wanted.end(),
                                   [&](const LockName& lock) { return pass_.held.contains(lock); });
  if (has_all && attempt().lock == settings_.lock) return std::nullopt;
  return deferred(Cause::lock, "the settings now name other locks");
}

/// Usually a node holds nothing while it waits for a slot. Two kinds of node queue instead, and
/// keep what they have: one that others keep overtaking, and one that is not in service anyway.
bool Planner::queues_in_order() const {
  return state_.overtaken >= most_overtakes || attempt().drained || attempt().booted;
}

/// Every node asks for slots in the order of their names, so no two can wait for each other.
std::vector<LockName> Planner::locks_wanted() const {
  std::vector<LockName> locks = locks_of(settings_, {});
  if (queues_in_order()) std::rotate(locks.begin(), locks.begin() + 1, locks.end());
  return locks;
}

Planner::Decision Planner::take_locks() {
  if (const auto against = reason_to_stop()) {
    call_off(*against);
    return finish_attempt();
  }
  if (pass_.giving_back && !pass_.held.empty()) {
    return {{.kind = Kind::release_lock,
             .locks = {*pass_.held.begin()},
             .subject = "no slot was free in the fleet"},
            pass_.waiting_for};
  }
  if (std::exchange(pass_.giving_back, false)) return sleep_before_next_try(*pass_.waiting_for);
  if (now_.boot < pass_.sleep_until) {
    return {{.kind = Kind::sleep, .span = std::chrono::ceil<Millis>(pass_.sleep_until - now_.boot)},
            pass_.waiting_for};
  }

  for (const LockName& lock : locks_wanted()) {
    if (pass_.held.contains(lock)) continue;
    if (const auto decision = await_slots()) return *decision;
    Millis wait = time_to_wait();
    if (lock.fleet && !queues_in_order()) {
      wait = std::min(wait, slot_wait);
    } else if (lock.fleet && pass_.service && !attempt().drained && !attempt().booted &&
               wait > 0ms) {
      wait = time_that_fits();  // to give up would be to lose its place in the queue
    }
    auto& slots = attempt().slots;
    if (lock.fleet && std::find(slots.begin(), slots.end(), lock.name) == slots.end())
      slots.push_back(lock.name);
    attempt().ttl = std::max(attempt().ttl, settings_.lock_ttl);
    return {{.kind = Kind::take_lock, .locks = {lock}, .span = wait, .slots = slots_of(lock)},
            while_waiting_for(lock)};
  }

  const auto [missing, against] = judge();
  if (missing) return {*missing};
  if (against) {
    call_off(*against);
    return finish_attempt();
  }
  state_.overtaken = 0;
  attempt().drained = true;
  enter(Step::preparing);
  return prepare();
}

/// Looks at the locks before the first is asked for. Returns nullopt if it is worth asking now.
std::optional<Planner::Decision> Planner::await_slots() {
  if (pass_.asking) return std::nullopt;
  if (!seen_.answers.locks) return Decision{look_at_locks()};
  auto against = lock_obstacle();
  const auto full = full_group(0ms);
  if (!against && (!full || queues_in_order())) {
    pass_.asking = true;
    return std::nullopt;
  }
  if (against || time_to_wait() == 0ms) {
    call_off(against ? *against : *full);
    return finish_attempt();
  }

  Token newest = state_.newest_slot_token;
  for (const auto& [lock, view] : *seen_.answers.locks) {
    if (lock.fleet && !view.status.holds.empty())
      newest = std::max(newest, view.status.holds.back().token);
  }
  if (settings_.groups.size() > 1 && std::exchange(state_.newest_slot_token, newest) < newest)
    ++state_.overtaken;
  return sleep_before_next_try(*full);
}

Planner::Decision Planner::sleep_before_next_try(const Verdict& why) {
  const Millis pause = to_millis(doubling_pause(first_poll, ++pass_.polls, longest_poll));
  // Between half of the pause and all of it, so that nodes do not move in step.
  const Millis span =
      std::min(pause / 2 + Millis(seen_.random % (pause / 2).count()), time_to_wait());
  pass_.sleep_until = now_.boot + span;
  pass_.waiting_for = why;
  pass_.asking = false;
  return {{.kind = Kind::sleep, .span = span}, why};
}

void Planner::on_grant(const Completion& done) {
  const LockName& lock = done.action.locks.front();
  if (!done.error) {
    pass_.held.insert(lock);
    if (!lock.fleet) attempt().token = done.token;
    if (lock.fleet && queues_in_order()) pass_.waiting_since = now_.boot;
    return;
  }
  const bool slot_taken = lock.fleet && done.error->code == Code::busy;
  if (slot_taken) std::erase(attempt().slots, lock.name);
  if (slot_taken && !queues_in_order() && time_to_wait() > 0ms) {
    pass_.giving_back = true;
    pass_.waiting_for = refusal(lock, *done.error);
  } else {
    call_off(refusal(lock, *done.error));
  }
}

Planner::Decision Planner::prepare() {
  const Verdict preparing{
      .state = NodeState::preparing,
      .text = "the locks are held, and the node is being prepared for its reboot"};
  std::optional<Verdict> against = pass_.trouble ? pass_.trouble : reason_to_stop();
  if (!against && !attempt().hooks_ended) {
    if (const auto hook = next_hook(Stage::pre_reboot, preparing)) return *hook;
    against = pass_.trouble;
    attempt().hooks_ended = now_;
  }
  if (!against) {
    if (delay_left() > 0s)
      return {{.kind = Kind::sleep, .span = std::chrono::ceil<Millis>(delay_left())}, preparing};
    const Judgement judgement = judge();
    if (judgement.missing) return {*judgement.missing};
    against = judgement.against;
  }
  if (against) {
    call_off(*against);
    return finish_attempt();
  }
  if (!pass_.renewed) return {{Kind::renew_locks}, preparing};

  state_.failing = false;
  attempt().for_sentinel = state_.findings.needed_since.has_value();
  enter(Step::rebooting);
  return {{.kind = Kind::reboot, .subject = settings_.reboot_command},
          started("the reboot has been started")};
}

void Planner::on_reboot_command(const Completion& done) {
  // A shutdown that has begun signals everything, this command too.
  if (!done.error || done.ended_by_shutdown || seen_.terminating) {
    pass_.result = started("the reboot has been started");
  } else if (const std::string why = format("the reboot command {}", done.error->message);
             done.never_ran) {
    return call_off(failed(Cause::reboot_command, why, done.output));
  } else {
    pass_.result = failed(
        Cause::reboot_command,
        why + "; a reboot may come all the same, so the hold is left to its deadline", done.output);
    record_failure(*pass_.result);
  }
  pass_.retry_at = now_.boot + attempt().ttl;
}

/// The reboot command was run in this boot. Nothing is undone while the hold lasts.
Planner::Decision Planner::await_reboot() {
  const Verdict expected = started("a reboot was started earlier in this boot");
  if (seen_.terminating) return end_pass(last_failure().value_or(expected));
  if (!seen_.answers.locks) return {look_at_locks()};
  const LockView& view = seen_.answers.locks->at({false, attempt().lock});
  // During a shutdown the agent may be gone already.
  const bool answered = !view.error || view.is(Code::not_held) || view.is(Code::halted);
  const Micros left = std::max(attempt().ttl, settings_.lock_ttl) - attempt().at.age(now_);
  if (answered ? holds(view) : left > 0s) {
    pass_.retry_at = now_.boot + (answered ? view.status.holds.front().remaining + 1ms : left);
    return end_pass(last_failure().value_or(expected));
  }

  const Orders& orders = seen_.orders;
  const bool asked_again = orders.request && is_new(orders.request->at);
  const bool resumed = orders.resume && is_new(*orders.resume);
  const bool cancelled = orders.cancel && is_new(*orders.cancel);
  const std::string no_reboot =
      "the reboot command was run, but no reboot came and the hold has ended";
  if (!asked_again && !resumed && !cancelled) {
    if (!state_.failing) {
      record_failure(
          failed(Cause::no_reboot, no_reboot + "; 'nodelock-reboot request' tries again, and "
                                               "'nodelock-reboot cancel' undoes the preparations"));
    }
    return end_pass(*last_failure());
  }
  if (asked_again && pass_.may_begin) {
    const auto [missing, against] = judge();
    if (missing) return {*missing};
    if (!against) {
      add_to_history(Outcome::no_reboot, no_reboot);
      begin_attempt();
      return {{Kind::sleep},
              Verdict{.state = NodeState::ready,
                      .text = "a new reboot is requested: a pass would reboot now"}};
    }
  }
  call_off(failed(Cause::no_reboot, no_reboot));
  state_.failing = false;
  if (resumed || asked_again) state_.back_off.reset();
  pass_.backs_off = pass_.service;
  return finish_attempt();
}

void Planner::call_off(const Verdict& why) {
  attempt().called_off = why;
  if (why.cause == Cause::hook || why.cause == Cause::reboot_command) record_failure(why);
  // A pause, a bad config file and a halt need no back-off, since only a person ends them.
  const bool by_person =
      why.cause == Cause::pause || why.cause == Cause::config || why.state == NodeState::halted;
  if (attempt().drained && !by_person) count(state_.back_off, why);
  pass_.trouble.reset();
  enter(attempt().drained ? Step::aborting : attempt().booted ? Step::checking : Step::releasing);
}

}  // namespace nodelock::reboot
