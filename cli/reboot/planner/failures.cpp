// How a pass ends, and what is done about a failure: failed.d, the history, and backing off.
#include "cli/reboot/planner/planner.h"
#include "cli/rollout/report/history.h"
#include "protocol/base/text.h"

namespace nodelock::reboot {
namespace {

/// These failures are checked in every pass, and clear without `resume`.
bool is_found_anew(Cause cause) {
  return cause == Cause::sentinel || cause == Cause::loop || cause == Cause::config ||
         cause == Cause::storage || cause == Cause::window || cause == Cause::freeze;
}

/// What tells one failure from another: its cause, and for a hook also which hook it was.
std::string identity_of(const Verdict& failure) {
  if (failure.cause != Cause::hook) return std::string(name_of(*failure.cause));
  return failure.steady_text;
}

}  // namespace

Verdict Planner::with_config_fault(const Verdict& verdict) const {
  if (seen_.config_fault.empty() || verdict.code == Code::config) return verdict;
  Verdict both = failed(Cause::config, seen_.config_fault);
  both.text += format("; with the last good settings, {}", verdict.text);
  return both;
}

/// A refusal leaves no attempt behind, so it gets an entry of its own in the history.
Planner::Decision Planner::fail_without_attempt(const Verdict& failure) {
  const bool is_refusal = failure.code != Code::config && failure.cause != Cause::sentinel &&
                          failure.cause != Cause::loop;
  if (is_refusal && need() && !has(state_.announced, identity_of(failure)))
    add_to_history(Outcome::failed, failure.text);
  return end_pass(failure);
}

Planner::Decision Planner::end_pass(Verdict verdict) {
  verdict = with_config_fault(verdict);
  // If the config file goes bad while failed.d runs, the hooks run again for that failure.
  if (pass_.result && pass_.result->code != verdict.code) pass_.hooks_tried.clear();
  pass_.result = verdict;
  const bool fails = verdict.state == NodeState::failed;
  if (fails && !has(state_.announced, identity_of(verdict)) && !seen_.terminating) {
    if (auto hook = next_hook(Stage::failed, verdict)) {
      hook->action.failure = verdict;
      return *hook;
    }
    state_.announced.push_back(identity_of(verdict));
    ++state_.failures;
    if (!state_.failing) {
      state_.last_failure =
          DatedText{now_, verdict.text, verdict.cause, verdict.output, verdict.code};
    }
  }
  std::erase_if(state_.announced, [&](const std::string& identity) {
    if (fails && identity == identity_of(verdict)) return false;
    const auto cause = named<Cause>(identity);
    return !state_.failing || (cause && is_found_anew(*cause));
  });

  // If the hold has expired during a failure and halted the lock, the halt is reported first.
  const bool came_back = state_.attempt && attempt().booted && verdict.code != Code::config;
  if (const auto halt = came_back ? halt_among(true) : std::nullopt; halt && verdict.code) {
    const std::string also = format("; also, {}", verdict.text);
    verdict = {halt->state,   halt->cause, halt->code, halt->text + also, halt->steady_text + also,
               verdict.output};
  }
  state_.last_pass = DatedText{now_, summary_of(verdict)};
  return {{Kind::end_pass}, std::move(verdict)};
}

void Planner::record_failure(const Verdict& verdict) {
  const bool repeats =
      state_.failing && state_.last_failure && state_.last_failure->text == verdict.text;
  state_.last_failure = DatedText{repeats ? state_.last_failure->at : now_, verdict.text,
                                  verdict.cause, verdict.output, verdict.code};
  state_.failing = true;
}

std::optional<Verdict> Planner::last_failure() const {
  if (!state_.failing || !state_.last_failure) return std::nullopt;
  const DatedText& stored = *state_.last_failure;
  Verdict failure = failed(stored.cause.value_or(Cause::hook), stored.text, stored.output);
  if (stored.code) failure.code = stored.code;
  return failure;
}

/// Returns whether this pass is too early. The wait doubles from `first`, up to `most`.
bool Planner::backs_off(const std::optional<FailureStreak>& back_off, Micros first, Micros most) {
  if (!back_off || pass_.trigger != Trigger::period) return false;
  const Micros left = doubling_pause(first, back_off->count, most) - back_off->at.age(now_);
  if (left > 0s) pass_.retry_at = now_.boot + left;
  return left > 0s;
}

void Planner::count(std::optional<FailureStreak>& back_off, const Verdict& why) const {
  back_off = FailureStreak{back_off ? back_off->count + 1 : 1, now_, why};
}

/// Adds the open attempt. Without one, it adds an entry for the present need.
void Planner::add_to_history(Outcome outcome, const std::string& detail) {
  constexpr std::size_t detail_bytes = 512;
  Attempt open{.at = now_, .kernel = seen_.kernel};
  if (state_.attempt) {
    open = attempt();
  } else if (const auto needed = need()) {
    open.reason = needed->reason;
    open.by = needed->by;
    open.action = needed->action;
  }
  if (open.left_at && open.step < Step::soaking)
    open.out_of_service = to_millis(open.left_at->age(now_));
  rollout::add_to_history(state_.history,
                          {.reason = open.reason,
                           .began = open.began.value_or(open.at).wall,
                           .ended = now_.wall,
                           .kernel_before = open.kernel,
                           .kernel_after = open.booted ? std::optional(seen_.kernel) : std::nullopt,
                           .outcome = outcome,
                           .detail = std::string(shortened(detail, detail_bytes)),
                           .by = open.by,
                           .action = open.action,
                           .out_of_service = open.out_of_service});
}

}  // namespace nodelock::reboot
