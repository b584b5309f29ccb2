#include "cli/reboot/coordinator.h"

#include "cli/reboot/hooks.h"
#include "protocol/base/duration.h"
#include "protocol/base/text.h"
#include "protocol/program/log.h"

namespace nodelock::reboot {
namespace {

constexpr Micros health_pause = 1s;
/// A node that has come back holds the lock, so a failed step is tried again this soon.
constexpr Millis recovery_period = 5s;

Fd lock_folder(const StateDir& folder) {
  folder.create();
  Fd lock = lock_file(folder.path() + "/coordinator.lock");
  if (!lock)
    throw Failure(Code::busy, format("another coordinator is running on {}", folder.path()));
  return lock;
}

}  // namespace

std::optional<std::string> reboot_failure(const Settings& settings, const State& state,
                                          Locks& locks) {
  if (!state.attempt) return std::nullopt;
  if (state.failing && state.last_failure) return state.last_failure->text;
  // During a shutdown the agent may be gone already.
  if (locks.still_held(*state.attempt).value_or(state.attempt->at.age() < settings.lock_ttl))
    return std::nullopt;
  return "the reboot command was run, but no reboot came and the hold has ended; "
         "'nodelock-reboot request' tries again";
}

bool may_try_again(const Attempt& attempt, const StateDir& folder, Locks& locks) {
  const auto request = folder.request();
  return request && request->at.age() < attempt.at.age() && locks.still_held(attempt) == false;
}

Coordinator::Coordinator(const Settings& settings)
    : settings_(settings),
      folder_(settings.state_dir),
      instance_lock_(lock_folder(folder_)),
      state_(folder_.state()),
      conditions_(settings, folder_, state_, runner_),
      locks_(settings, runner_) {
  runner_.watch_orders(folder_.path());
}

void Coordinator::serve() {
  logs_repeats_ = false;
  log(Priority::info, format("checking every {}", format_duration(settings_.period)));
  while (!runner_.terminating()) {
    // Worked out before the pass too, in case a window opens while it runs.
    const auto chance_before = conditions_.next_chance();
    runner_.take_new_orders();
    once();
    const bool recovering = state_.attempt && state_.attempt->phase > Phase::rebooting;
    const WallTime chance = std::min(chance_before.value_or(WallTime::max()),
                                     conditions_.next_chance().value_or(WallTime::max()));
    const Micros pause = std::min<Micros>(
        recovering ? std::min(settings_.period, recovery_period) : settings_.period,
        chance - wall_now());
    runner_.sleep(boot_now() + pause, [&] {
      return runner_.terminating() || runner_.take_new_orders() || wall_now() >= chance;
    });
  }
}

int Coordinator::once() {
  std::optional<Code> code;
  std::string text;
  try {
    text = pass();
  } catch (const Failure& failure) {
    code = failure.code();
    text = code == Code::busy ? format("deferred: {}", failure.what()) : failure.what();
  }
  const bool failed = code && code != Code::busy;
  if (logs_repeats_ || !state_.last_pass || state_.last_pass->text != text) {
    log(failed ? Priority::error : Priority::info, text);
  }
  state_.last_pass = Note{Stamp::now(), text};
  if (code == Code::failed &&
      !(state_.failing && state_.last_failure && state_.last_failure->text == text)) {
    state_.last_failure = state_.last_pass;
  }
  state_.failing = code == Code::failed || (state_.failing && code);
  state_.findings = conditions_.findings;
  try {
    folder_.save(state_);
  } catch (const Failure& failure) {
    log(Priority::warning, failure.what());
  }
  return code ? exit_code(*code) : 0;
}

std::string Coordinator::pass() {
  runner_.variables.clear();
  if (state_.attempt) {
    export_attempt();
    const Phase phase = attempt().phase;
    if (phase < Phase::rebooting) {
      abandon("the coordinator was interrupted");
    } else if (phase > Phase::rebooting || !attempt().at.in_this_boot()) {
      return finish();
    } else if (may_try_again(attempt(), folder_, locks_)) {
      state_.attempt.reset();
    } else if (const auto failure = reboot_failure(settings_, state_, locks_)) {
      throw Failure(Code::failed, *failure);
    } else {
      return "a reboot was started earlier in this boot";
    }
  }

  conditions_.ask_sentinel();
  const auto need = conditions_.need();
  if (need) return try_reboot(*need);
  if (const std::string& failure = conditions_.findings.sentinel_failure; !failure.empty())
    throw Failure(Code::failed, failure);
  return "no reboot is needed";
}

std::string Coordinator::try_reboot(const Need& need) {
  try {
    prepare(need);
  } catch (const Failure& failure) {
    try {
      if (state_.attempt) abandon(failure.what());
    } catch (const Failure& also) {
      log(Priority::warning, format("the next pass will release the lock: {}", also.what()));
    }
    if (failure.code() == Code::busy && !conditions_.need())
      return "the reboot is no longer needed";
    throw;
  }
  return reboot();
}

/// Everything up to the stored intent. What it throws is still a reason to abort.
void Coordinator::prepare(const Need& need) {
  countermand_.reset();
  const Runner::Stop stop = [this] { return reason_to_stop().has_value(); };
  check(true);
  const Millis wait = conditions_.time_to_wait(need);
  if (!settings_.fleet) locks_.check_worth_waiting(wait);

  state_.attempt = Attempt{.owner = format("reboot-{:016x}", random_number()),
                           .reason = need.reason,
                           .lock = settings_.lock,
                           .fleet_lock = settings_.fleet ? settings_.fleet_lock() : ""};
  enter(Phase::locking);
  const auto token = locks_.take(attempt(), wait, stop);
  if (!token) throw Failure(Code::busy, reason_to_stop().value_or("the wait was broken off"));
  check(false);

  attempt().token = *token;
  export_attempt();
  enter(Phase::preparing);
  log(Priority::info, format("holding {} with token {}: {}", settings_.lock, *token, need.reason));
  run_hooks("pre-reboot", stop);
  runner_.sleep(boot_now() + settings_.reboot_delay, stop);
  check(true);
  locks_.renew_for_reboot();
  check(false);
  state_.failing = false;
  enter(Phase::rebooting);
}

/// What has turned against the reboot while it waits or runs hooks. Cheap, and it does not
/// throw, which would leave a hook running.
std::optional<std::string> Coordinator::reason_to_stop() {
  if (runner_.terminating()) return "the coordinator was told to stop";
  if (const auto lost = locks_.lost()) return format("the lock was lost: {}", *lost);
  if (runner_.take_new_orders() && !countermand_) {
    try {
      const auto need = conditions_.need();
      countermand_ = need ? conditions_.objection(*need) : "the request was cancelled";
    } catch (const Failure& unreadable) {
      countermand_ = unreadable.what();
    }
  }
  return countermand_;
}

/// Throws Failure(busy) unless the reboot is needed and allowed.
void Coordinator::check(bool thoroughly) {
  runner_.sleep(boot_now(), [] { return false; });
  auto against = reason_to_stop();
  if (!against) {
    const auto need = conditions_.need();
    against = need ? conditions_.objection(*need) : "the reboot is no longer needed";
  }
  if (against) throw Failure(Code::busy, *against);
  if (!thoroughly) return;
  conditions_.ask_blockers();
  if (!conditions_.findings.blocked.empty())
    throw Failure(Code::busy, conditions_.findings.blocked);
  check(false);  // the blockers took time
}

std::string Coordinator::reboot() {
  log(Priority::info, format("running: {}", settings_.reboot_command));
  const Exit exit = runner_.shell(
      settings_.reboot_command, settings_.command_timeout, [this] { return runner_.terminating(); },
      true);
  // A shutdown that has begun signals everything, this command too.
  const bool signalled = exit.code ? exit.code == 128 + SIGTERM : !exit.timed_out;
  if (exit.good() || signalled || runner_.terminating()) return "the reboot has been started";

  const std::string why = format("the reboot command {}", exit.text);
  if (exit.code == 126 || exit.code == 127) {  // it never ran, so nothing can have accepted it
    enter(Phase::preparing);
    abandon(why);
    throw Failure(Code::failed, why);
  }
  throw Failure(
      Code::failed,
      format("{}; a reboot may come all the same, so the hold is left to its deadline", why));
}

std::string Coordinator::finish() {
  if (attempt().phase == Phase::rebooting) {
    // This reboot answers every request that was made before it.
    if (const auto request = folder_.request(); request && !request->at.in_this_boot()) {
      folder_.remove(StateDir::request_file);
    }
    state_.last_reboot = Note{Stamp::now(), attempt().reason};
    state_.failing = false;
    enter(Phase::returned);
  }
  if (attempt().phase == Phase::returned) {
    run_hooks("post-reboot", [this] { return runner_.terminating(); });
    enter(Phase::checking);
  }
  check_health();
  locks_.release(attempt(), settings_.release_delay, "rebooted and healthy");
  state_.attempt.reset();
  folder_.save(state_);
  return "the node has rebooted and is healthy";
}

void Coordinator::check_health() {
  if (settings_.health_check.empty()) return;
  const Runner::Stop stop = [this] { return runner_.terminating(); };
  const BootTime until = boot_now() + settings_.health_wait;
  for (;;) {
    const Exit exit = runner_.shell(settings_.health_check, settings_.command_timeout, stop);
    if (exit.good()) return;
    const Failure failure(Code::failed, format("the health check {}", exit.text));
    if (!std::exchange(state_.failing, true)) {  // so that status shows it while the retries go on
      state_.last_failure = Note{Stamp::now(), failure.what()};
      folder_.save(state_);
    }
    if (boot_now() >= until || !runner_.sleep(boot_now() + health_pause, stop))
      throw Failure(failure.error());
  }
}

/// Undoes an attempt that did not get as far as the reboot command.
void Coordinator::abandon(const std::string& why) {
  if (attempt().phase != Phase::locking) {
    runner_.variables["NODELOCK_REBOOT_FAILURE"] = why;
    for (const std::string& hook : find_hooks(settings_.hooks_dir + "/abort.d")) {
      runner_.variables["NODELOCK_REBOOT_STAGE"] = "abort";
      const Exit exit = runner_.run({hook}, settings_.hook_timeout, [] { return false; });
      if (!exit.good()) log(Priority::error, format("the hook {} {}", hook, exit.text));
    }
    attempt().phase = Phase::locking;
  }
  locks_.release(attempt(), 0ms, "the reboot was called off");
  state_.attempt.reset();
  runner_.variables.clear();
  folder_.save(state_);
}

void Coordinator::run_hooks(const std::string& stage, const Runner::Stop& stop) {
  runner_.variables["NODELOCK_REBOOT_STAGE"] = stage;
  for (const std::string& hook : find_hooks(format("{}/{}.d", settings_.hooks_dir, stage))) {
    const Exit exit = runner_.run({hook}, settings_.hook_timeout, stop);
    if (stop()) throw Failure(Code::busy, reason_to_stop().value_or("it was stopped"));
    if (!exit.good()) throw Failure(Code::failed, format("the hook {} {}", hook, exit.text));
  }
  runner_.variables.erase("NODELOCK_REBOOT_STAGE");
}

void Coordinator::enter(Phase phase) {
  State next = state_;
  if (next.attempt) {
    next.attempt->phase = phase;
    next.attempt->at = Stamp::now();
  }
  folder_.save(next);
  state_ = std::move(next);
}

void Coordinator::export_attempt() {
  runner_.variables = {{"NODELOCK_NAME", attempt().lock},
                       {"NODELOCK_TOKEN", std::to_string(attempt().token)},
                       {"NODELOCK_REBOOT_REASON", attempt().reason}};
}

Attempt& Coordinator::attempt() {
  if (!state_.attempt) throw Failure(Code::internal, "no attempt is under way");
  return *state_.attempt;
}

}  // namespace nodelock::reboot
