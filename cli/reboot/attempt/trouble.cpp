#include "cli/reboot/attempt/trouble.h"

#include "protocol/base/back_off.h"

namespace nodelock::reboot {
namespace {

/// These failures are checked in every pass, and clear without `resume`.
bool is_found_anew(Cause cause) {
  return cause == Cause::sentinel || cause == Cause::loop || cause == Cause::kernel ||
         cause == Cause::config || cause == Cause::storage || cause == Cause::window ||
         cause == Cause::freeze;
}

/// What tells one failure from another: its cause, and for a hook also which hook it was.
std::string identity_of(const Verdict& failure) {
  return failure.cause == Cause::hook ? failure.steady_text : std::string(name_of(*failure.cause));
}

}  // namespace

Next HookRun::next_hook(const Situation& at, Stage stage, const Verdict& meanwhile) const {
  const auto listed = at.seen.hooks.find(stage);
  if (listed == at.seen.hooks.end())
    return Decision{{.kind = Effect::Kind::list_hooks, .stage = stage}};
  for (const std::string& path : listed->second.paths) {
    if (!hooks_pass.failed.contains(path) && !has(hooks_done, path))
      return Decision{{.kind = Effect::Kind::run_hook, .stage = stage, .subject = path}, meanwhile};
  }
  return std::nullopt;
}

void HookRun::on_hook(const Completion& done) {
  if (done.error) {
    hooks_pass.failed.insert(done.effect.subject);
  } else {
    hooks_done.push_back(done.effect.subject);
  }
}

void add_to(std::optional<FailureStreak>& streak, const Verdict& why, const Stamp& now) {
  streak = {streak ? streak->count + 1 : 1, now, why};
}

void Trouble::record(const Verdict& failure, const Stamp& now) {
  const bool repeats = stands && last && last->text == failure.text;
  last = DatedText{repeats ? last->at : now, failure.text, failure.cause, failure.output,
                   failure.code};
  stands = true;
}

std::optional<Verdict> Trouble::standing() const {
  if (!stands || !last) return std::nullopt;
  Verdict failure = failed(last->cause.value_or(Cause::hook), last->text, last->output);
  if (last->code) failure.code = last->code;
  return failure;
}

void Trouble::clear() {
  stands = false;
  announced.clear();
  aborts.reset();
  repairs.reset();
}

bool Trouble::backs_off(const Situation& at, const std::optional<FailureStreak>& streak,
                        Micros first, Micros most) {
  if (!streak || !pass.obeys_back_off.value_or(at.trigger == Trigger::period)) return false;
  const Micros left = doubling_pause(first, streak->count, most) - streak->at.age(at.now);
  if (left > 0s) pass.retry_at = at.now.boot + left;
  return left > 0s;
}

bool Trouble::is_announced(const Verdict& failure) const {
  return has(announced, identity_of(failure));
}

Next Trouble::announce(const Situation& at, const Verdict& verdict) {
  const bool fails = verdict.state == NodeState::failed;
  if (fails && !is_announced(verdict) && !at.seen.terminating) {
    if (auto hook = pass.notices.next_hook(at, Stage::failed, verdict)) {
      hook->effect.failure = verdict;
      return hook;
    }
    announced.push_back(identity_of(verdict));
    ++total;
    if (!stands) last = {at.now, verdict.text, verdict.cause, verdict.output, verdict.code};
  }
  std::erase_if(announced, [&](const std::string& identity) {
    if (fails && identity == identity_of(verdict)) return false;
    const auto cause = named<Cause>(identity);
    return !stands || (cause && is_found_anew(*cause));
  });
  return std::nullopt;
}

}  // namespace nodelock::reboot
