// The orders that a person gives to this node's coordinator.
#include "cli/reboot/commands.h"
#include "cli/reboot/coordinator.h"
#include "cli/reboot/forecast.h"
#include "cli/reboot/receipt.h"
#include "protocol/base/text.h"
#include "protocol/os/system.h"
#include "protocol/program/log.h"

namespace nodelock::reboot {
namespace {

/// The orders that stop a reboot work even while the config file is bad.
void warn_of_bad_config(const CommandLine& line) {
  if (line.config_fault.empty()) return;
  log(Priority::warning,
      format("warning: {}; the order goes to {}", line.config_fault, line.settings.state_dir));
}

bool awaits_reboot(const StateDir& folder) {
  try {
    const auto attempt = folder.state().attempt;
    return attempt && attempt->step == Step::rebooting && attempt->at.same_boot(stamp_now());
  } catch (const Failure& damaged) {
    log(Priority::warning, damaged.what());
    return false;
  }
}

bool has_had_its_reboot(const RebootRequest& request, const StateDir& folder) {
  const Stamp now = stamp_now();
  if (request.at.same_boot(now)) return false;
  const State state = folder.state();
  const auto& attempt = state.attempt;
  return request.at == state.answered_request ||
         (attempt && attempt->step == Step::rebooting && !attempt->at.same_boot(now));
}

constexpr const char* too_late =
    "the reboot command has already been run in this boot, and this does not undo that";

/// Sees to it that an attempt is closed which has run the reboot command in vain. The order that
/// allows this has been stored.
void close_vain_attempt(Machine& machine, const std::string& owner, Receipt& receipt) {
  const auto foreseen = Forecast(machine, false).plan.memory.state.attempt;
  if (foreseen && foreseen->owner == owner && foreseen->step == Step::rebooting) {
    receipt.sentences.push_back(
        format("{}; if no reboot comes, abort.d runs once the hold has ended", too_late));
    return;
  }
  const auto is_open = [&](const State& state) {
    return state.attempt && state.attempt->owner == owner;
  };
  State state = machine.folder().state();
  while (is_open(state) && has_coordinator(state) && !state.attempt->repairs) {
    if (!machine.runner().sleep(boot_now() + 50ms,
                                [&] { return machine.runner().terminating(); })) {
      throw Failure(Code::busy, "the order stands, and the coordinator is still carrying it out");
    }
    state = machine.folder().state();
  }
  if (is_open(state) && !has_coordinator(state)) {
    state = Coordinator(machine, false).make_pass({.may_begin = false}).memory.state;
  }
  if (is_open(state)) {
    const Verdict why = state.attempt->repairs ? state.attempt->repairs->why
                                               : failed(Cause::config, machine.config().fault());
    throw Failure(why.code.value_or(Code::failed), format("the attempt stays open: {}", why.text));
  }
  receipt.note_change("no reboot came, so abort.d has run and the attempt is closed");
}

}  // namespace

int order_request(const CommandLine& line) {
  line.require_good_config();
  const StateDir folder(line.settings.state_dir);
  const Fd lock = folder.lock_for_order();
  const auto earlier = folder.orders().request;
  RebootRequest request{stamp_now(), line.reason, line.now};
  const bool stands = earlier && !has_had_its_reboot(*earlier, folder);
  if (stands) {
    request.now = request.now || earlier->now;
    if (request.reason.empty()) request.reason = earlier->reason;
    request.first_given = earlier->first_given.value_or(earlier->at.wall);
  }
  folder.save(request);

  Receipt receipt{
      .changed = !stands || request.now != earlier->now || request.reason != earlier->reason,
      .sentences = {"a reboot is requested"},
      .details = {{"now", request.now}, {"reason", request.reason}}};
  if (request.now && !line.now)
    receipt.sentences.emplace_back("the --now of the earlier request stands");
  return receipt.print(line);
}

int order_cancel(const CommandLine& line) {
  warn_of_bad_config(line);
  Machine machine(line);
  const StateDir& folder = machine.folder();
  Receipt receipt;
  if (folder.remove(StateDir::request_file)) {
    receipt.note_change("the request is cancelled");
  } else {
    receipt.sentences.emplace_back("there was no request");
  }
  if (awaits_reboot(folder)) {
    const std::string owner = folder.state().attempt.value_or(Attempt{}).owner;
    folder.save(StateDir::cancel_file, stamp_now());
    close_vain_attempt(machine, owner, receipt);
  }

  Observations seen;
  if (machine.config().ever_good())
    machine.look({Action::Kind::ask_sentinel}, {}, seen, [] { return false; });
  const bool still_needed = seen.answers.sentinel && seen.answers.sentinel->needed;
  receipt.details["needed"] = still_needed;
  if (still_needed) {
    receipt.sentences.emplace_back(
        "the sentinel still asks for a reboot; to hold that off, run 'nodelock-reboot pause "
        "DURATION'");
  }
  return receipt.print(line);
}

int order_pause(const CommandLine& line) {
  warn_of_bad_config(line);
  const StateDir folder(line.settings.state_dir);
  const Fd lock = folder.lock_for_order();
  const Stamp now = stamp_now();
  const auto earlier = folder.orders().pause;
  const bool stronger = !earlier || earlier->left(now) < line.pause;
  const Pause pause = stronger ? Pause{now, line.pause, line.reason} : *earlier;
  if (stronger) folder.save(pause);

  const WallTime until = now.wall + pause.left(now);
  Receipt receipt{
      .changed = stronger,
      .sentences = {format("reboots are paused until {}", line.settings.calendar.show(until))},
      .details = {{"until_unix_ms", unix_ms(until)}, {"reason", pause.reason}}};
  if (!stronger)
    receipt.sentences.emplace_back(
        "the earlier, longer pause stands; to shorten it, run 'nodelock-reboot unpause' first");
  if (awaits_reboot(folder)) receipt.sentences.emplace_back(too_late);
  return receipt.print(line);
}

int order_unpause(const CommandLine& line) {
  line.require_good_config();
  const StateDir folder(line.settings.state_dir);
  const auto pause = folder.orders().pause;
  const bool ran_out = pause && pause->left(stamp_now()) <= 0s;
  const bool changed = folder.remove(StateDir::pause_file) && !ran_out;
  return Receipt{changed, {changed ? "the pause is over" : "there was no pause"}}.print(line);
}

int order_resume(const CommandLine& line) {
  line.require_good_config();
  Machine machine(line);
  const StateDir& folder = machine.folder();
  const State state = folder.state();
  const bool pending = folder.orders().resume != state.last_resume;
  Receipt receipt{.details = {{"resumed", Document::array()}}};

  // An agent that does not answer must not keep the rest from being done.
  std::optional<Error> trouble;
  for (const LockName& lock : locks_of(line.settings, state)) {
    const LockView view = machine.locks().look(lock);
    const bool halted = is_own_halt(lock, view, state);
    const auto error =
        halted ? machine.locks().client(lock.fleet).resume(lock.name).error : view.error;
    if (halted && !error) {
      receipt.note_change(format("{} is resumed", lock.name));
      receipt.details["resumed"].push_back(lock.name);
    } else if (error && error->code == Code::halted) {
      receipt.sentences.push_back(format("another node's halt is left alone: {}", error->message));
    } else if (error && error->code != Code::not_held) {
      trouble = error;
    }
  }
  const bool awaited = awaits_reboot(folder);
  folder.save(StateDir::resume_file, stamp_now());
  if (!pending && (state.failing || state.repeats >= line.settings.max_repeats))
    receipt.note_change("the failure is cleared");
  if (awaited) close_vain_attempt(machine, state.attempt.value_or(Attempt{}).owner, receipt);
  if (trouble) throw Failure(*trouble);
  if (receipt.sentences.empty())
    receipt.sentences.emplace_back("nothing had failed, and nothing was halted");
  return receipt.print(line);
}

}  // namespace nodelock::reboot
