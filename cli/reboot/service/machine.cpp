#include "cli/reboot/service/machine.h"

#include <fcntl.h>
#include <sys/stat.h>

#include <cerrno>
#include <random>

#include "cli/reboot/service/hooks.h"
#include "cli/reboot/service/inhibitors.h"
#include "protocol/base/text.h"
#include "protocol/os/system.h"
#include "protocol/program/log.h"

namespace nodelock::reboot {
namespace {

using Kind = Action::Kind;

/// The same for one coordinator in every boot. Cloned machines differ at least in their names.
double steady_share(const StateDir& folder) {
  const std::string identity =
      read_file("/etc/machine-id").value_or("") + host_name() + real_path(folder.path());
  std::seed_seq seed(identity.begin(), identity.end());
  return static_cast<double>(std::mt19937(seed)()) / (1.0 + std::mt19937::max());
}

Completion completion_of(const Exit& exit) {
  if (exit.good()) return {};
  return {.error = Error{.code = Code::failed, .message = exit.text}, .output = exit.output};
}

}  // namespace

Machine::Machine(const CommandLine& line)
    : folder_(line.settings.state_dir),
      config_(line, folder_.last_good_config()),
      runner_(locks_, line.command.empty() && !line.once && !line.dry_run),
      jitter_share_(steady_share(folder_)) {}

void Machine::become_coordinator() {
  coordinating_ = true;
  runner_.watch_orders(folder_.path());
  record_new_settings();
}

void Machine::record_new_settings() {
  if (!coordinating_ || !config_.fault().empty()) return;
  for (const std::string& warning : config_.line().warnings())
    log(Priority::warning, "warning: " + warning);
  try {
    folder_.save_last_good_config(config_.line().config_text);
  } catch (const Failure& failure) {
    log(Priority::warning, failure.what());
  }
}

const Settings& Machine::observe(Observations& seen) {
  runner_.take_events();
  if (config_.refresh()) {
    seen.answers = {};
    seen.hooks.clear();
    record_new_settings();
  }
  reporter_.refresh();
  seen.fleet_pause = reporter_.pause();
  seen.config_fault = config_.fault();
  seen.settings_unknown = !config_.ever_good();
  seen.orders = folder_.orders();
  seen.lost_hold = locks_.lost();
  seen.terminating = runner_.terminating();
  seen.kernel = kernel_release();
  seen.jitter_share = jitter_share_;
  seen.random = random_number();
  if (coordinating_ && settings().sentinel_command.empty())
    seen.answers.sentinel = sentinel_file({});
  return settings();
}

void Machine::look(const Action& action, const State& state, Observations& seen, const Stop& stop) {
  export_variables(state);
  // A command that was broken off has given no answer.
  bool broken_off = false;
  const Stop noting_stop = [&] { return broken_off = stop() || runner_.terminating(); };
  if (action.kind == Kind::ask_sentinel) {
    const Sentinel answer = ask_sentinel(state, noting_stop);
    if (!broken_off || !coordinating_) seen.answers.sentinel = answer;
  } else if (action.kind == Kind::ask_blockers) {
    const Blockers answer = ask_blockers(state, noting_stop);
    if (!broken_off || !coordinating_) seen.answers.blockers = answer;
  } else if (action.kind == Kind::look_at_locks) {
    auto& views = seen.answers.locks.emplace();
    for (const LockName& lock : action.locks) views[lock] = locks_.look(lock);
  } else if (action.kind == Kind::ask_fleet) {
    seen.answers.fleet = reporter_.ask_for_orders();
  } else {
    seen.hooks[action.stage] = list_hooks(action.stage);
  }
}

Sentinel Machine::sentinel_file(const State& state) const {
  const std::string& path = settings().sentinel;
  struct statx file{};
  if (statx(AT_FDCWD, path.c_str(), 0, STATX_MTIME | STATX_BTIME, &file) == 0) {
    // Each package that wants a reboot touches the file again, which leaves its birth time alone.
    const bool has_birth = (file.stx_mask & STATX_BTIME) != 0 && file.stx_btime.tv_sec > 0;
    const auto since =
        has_birth ? std::min(file.stx_btime.tv_sec, file.stx_mtime.tv_sec) : file.stx_mtime.tv_sec;
    return {true, WallTime{Seconds{since}}};
  }
  const int error = errno;
  if (error == ENOENT || error == ENOTDIR) return {};
  const Findings& last = state.findings;
  if (!folder_.writable() && last.at.same_boot(stamp_now())) {
    return {.needed = last.needed_since.has_value(), .failure = last.sentinel_failure};
  }
  return {.failure = format("cannot look for the sentinel {}: {}", path, errno_text(error))};
}

/// An ordinary user may not be able to run the admin's commands, and gets their last answer.
Sentinel Machine::ask_sentinel(const State& state, const Stop& stop) {
  if (settings().sentinel_command.empty()) return sentinel_file(state);
  const Findings& last = state.findings;
  const bool admin = folder_.writable();
  if (!admin && last.at.same_boot(stamp_now())) {
    return {.needed = last.needed_since.has_value(), .failure = last.sentinel_failure};
  }
  const Exit exit = runner_.shell(settings().sentinel_command, settings().command_timeout, stop);
  if (exit.good()) return {.needed = true};
  if (!admin) {
    return {.failure =
                "cannot tell whether a reboot is needed: no coordinator has run the sentinel "
                "command in this boot; ask again as root"};
  }
  return {.failure = exit.code == 1 ? "" : format("the sentinel command {}", exit.text)};
}

Blockers Machine::ask_blockers(const State& state, const Stop& stop) {
  const Findings& last = state.findings;
  if (!folder_.writable() && last.at.same_boot(stamp_now()))
    return {last.blocked, last.blocker_output, last.inhibited};
  // A copy, since the config file may change while a blocker runs.
  for (const std::string& blocker : std::vector(settings().blockers)) {
    const Exit exit = runner_.shell(blocker, settings().command_timeout, stop);
    if (!exit.good()) return {format("the blocker '{}' {}", blocker, exit.text), exit.output};
  }
  const auto inhibitor = shutdown_inhibitor();
  return {.objection = inhibitor.value_or(""), .inhibitor = inhibitor.has_value()};
}

HookList Machine::list_hooks(Stage stage) const {
  const HookFolder found = find_hooks(settings().hooks_dir, stage);
  for (const SkippedFile& file : found.skipped) {
    if (coordinating_ && !file.leftover)
      log(Priority::warning, format("skipping {}: {}", file.path, file.why()));
  }
  return found.hooks;
}

std::string Machine::store(const State& state) {
  try {
    folder_.save(state);
    storage_fault_.clear();
  } catch (const Failure& failure) {
    if (std::exchange(storage_fault_, failure.what()) != failure.what())
      log(Priority::warning, failure.what());
  }
  return storage_fault_;
}

void Machine::export_variables(const State& state) {
  runner_.variables.clear();
  if (!state.attempt) return;
  runner_.variables = {{"NODELOCK_NAME", state.attempt->lock},
                       {"NODELOCK_TOKEN", std::to_string(state.attempt->token)},
                       {"NODELOCK_REBOOT_REASON", state.attempt->reason}};
}

Completion Machine::act(const Plan& plan, const Stop& stop) {
  export_variables(plan.memory.state);
  // Nothing may come between the last look at the conditions and the reboot command.
  if (plan.action.kind != Kind::reboot) reporter_.report(plan);
  try {
    return perform(plan, stop);
  } catch (const Failure& failure) {
    return {.error = failure.error()};
  }
}

Completion Machine::perform(const Plan& plan, const Stop& stop) {
  const Action& action = plan.action;
  const auto& attempt = plan.memory.state.attempt;
  switch (action.kind) {
    case Kind::take_lock: {
      const Token token = locks_.take(action, *attempt, runner_.interruption(stop));
      if (token != 0)
        log(Priority::info, format("holding {} with token {}: {}", action.locks.front().name, token,
                                   attempt->reason));
      return {.token = token};
    }
    case Kind::renew_locks:
      locks_.renew_all();
      return {};
    case Kind::release_lock:
      locks_.release(action, *attempt);
      return {};
    case Kind::resume_lock:
      return {.error = locks_.client(false).resume(action.locks.front().name).error};
    case Kind::run_hook:
      return run_hook(action, stop);
    case Kind::check_health:
      return completion_of(runner_.shell(action.subject, settings().command_timeout, stop));
    case Kind::reboot:
      return run_reboot_command(action.subject);
    case Kind::remove_request: {
      const Fd lock = folder_.lock_for_order();
      const auto request = folder_.orders().request;
      if (request && request->at == plan.memory.state.answered_request)
        folder_.remove(StateDir::request_file);
      return {};
    }
    case Kind::sleep:
      runner_.sleep(boot_now() + action.span, action.span > 0ms ? stop : [] { return false; });
      return {};
    default:
      locks_.stop_renewing();
      return {};
  }
}

Completion Machine::run_hook(const Action& action, const Stop& stop) {
  auto& variables = runner_.variables;
  variables["NODELOCK_REBOOT_STAGE"] = name_of(action.stage);
  if (const auto& failure = action.failure) {
    variables["NODELOCK_REBOOT_FAILURE"] = printable(failure->text);
    variables["NODELOCK_REBOOT_CAUSE"] = failure->cause ? name_of(*failure->cause) : "";
  }
  const Exit exit = runner_.run({action.subject}, settings().hook_timeout, stop);
  // The pass ends with one failure, but these hooks run because of another.
  if (!exit.good() && action.failure) {
    log(Priority::warning, format("the hook {} {}; it was run because {}", action.subject,
                                  exit.text, action.failure->text));
  }
  return completion_of(exit);
}

Completion Machine::run_reboot_command(const std::string& command) {
  locks_.stop_renewing();
  log(Priority::info, format("running: {}", command));
  const Exit exit = runner_.shell_for_good(command, settings().command_timeout);
  Completion completion = completion_of(exit);
  completion.never_ran = exit.code == 126 || exit.code == 127;
  // The shell may die of the signal itself, or report that its child did.
  const int signal = exit.signal.value_or(exit.code.value_or(0) - 128);
  completion.ended_by_shutdown = signal == SIGTERM || signal == SIGHUP || signal == SIGKILL;
  return completion;
}

}  // namespace nodelock::reboot
