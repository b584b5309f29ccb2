// What the machine finds out when the planner asks.
#include "cli/reboot/inputs/shell_line.h"
#include "cli/reboot/service/hooks.h"
#include "cli/reboot/service/kernels.h"
#include "cli/reboot/service/linux_machine.h"
#include "cli/reboot/service/packages.h"
#include "cli/reboot/service/sentinels.h"
#include "cli/reboot/service/systemd.h"
#include "protocol/base/text.h"
#include "protocol/os/system.h"
#include "protocol/program/log.h"

namespace nodelock::reboot {

void LinuxMachine::look(const Effect& effect, const State& state, Observations& seen,
                        const Stop& stop) {
  using Kind = Effect::Kind;
  export_variables(state);
  // A command that was broken off has given no answer.
  bool broken_off = false;
  const Stop noting_stop = [&] { return broken_off = stop() || runner_.terminating(); };
  if (effect.kind == Kind::ask_sentinel) {
    const Sentinel answer = ask_sentinel(state, noting_stop);
    if (!broken_off || !coordinating_) seen.answers.sentinel = answer;
  } else if (effect.kind == Kind::ask_blockers) {
    const Blockers answer = ask_blockers(state, noting_stop);
    if (!broken_off || !coordinating_) seen.answers.blockers = answer;
  } else if (effect.kind == Kind::ask_last_if) {
    const LastIf answer = ask_last_if(state, noting_stop);
    if (!broken_off || !coordinating_) seen.answers.last_if = answer;
  } else if (effect.kind == Kind::list_services) {
    seen.answers.services = running_services();
  } else {
    seen.hooks[effect.stage] = list_hooks(effect.stage);
  }
}

/// An ordinary user who cannot look, or cannot run the admin's command, gets the coordinator's last
/// answer.
Sentinel LinuxMachine::ask_sentinel(const State& state, const Stop& stop) {
  const Findings& last = state.needs.findings;
  const bool admin = folder_.writable();
  const bool goes_by_last = !admin && last.at.same_boot(now());
  if (settings().sentinel_command.empty()) {
    const Sentinel sign =
        settings().has_sentinel_file()
            ? sentinel_at(settings().sentinel)
            : any_sign(state.needs, now(), runner_, settings().command_timeout, stop);
    return goes_by_last && !sign.failure.empty() ? last.sentinel() : sign;
  }
  if (goes_by_last) return last.sentinel();

  const Exit exit = runner_.shell(settings().sentinel_command, settings().command_timeout, stop);
  if (exit.good()) return {.needed = true};
  if (!admin) {
    return {.failure =
                "cannot tell whether a reboot is needed: no coordinator has run the sentinel "
                "command in this boot; ask again as root"};
  }
  return {.failure = exit.code == 1 ? "" : format("the sentinel command {}", exit.text)};
}

Blockers LinuxMachine::ask_blockers(const State& state, const Stop& stop) {
  const Findings& last = state.needs.findings;
  if (!folder_.writable() && last.at.same_boot(now())) return last.blockers;
  // A copy, since the config file may change while a blocker runs.
  for (const std::string& blocker : std::vector(settings().blockers)) {
    const Exit exit = runner_.shell(blocker, settings().command_timeout, stop);
    if (!exit.good())
      return {format("the blocker '{}' {}", program_of(blocker), exit.text), exit.output};
  }
  // The blockers may have taken long, so the package managers come after them.
  if (const auto manager = package_manager_at_work()) return {*manager};
  const auto inhibitor = shutdown_inhibitor();
  return {.objection = inhibitor.value_or(""),
          .inhibitor = inhibitor.has_value(),
          .broken_install = unfinished_boot_package().value_or(missing_initrd().value_or(""))};
}

LastIf LinuxMachine::ask_last_if(const State& state, const Stop& stop) {
  if (!folder_.writable()) return {state.needs.findings.goes_last};
  const Exit exit = runner_.shell(settings().last_if, settings().command_timeout, stop);
  if (exit.good() || exit.code == 1) return {exit.good()};
  return {.failure = format("the last-if '{}' {}", program_of(exit.output.command), exit.text)};
}

/// Every stage begins with this, even one without hooks. So nothing follows a hook that was
/// stopped, also by a crash of the coordinator, until all its processes have ended.
HookList LinuxMachine::list_hooks(Stage stage) {
  constexpr Micros longest_wait = 10s;
  const BootTime give_up = boot_now() + longest_wait;
  while (coordinating_ && stage != Stage::failed && !folder_.lock_for_hook()) {
    if (boot_now() >= give_up)
      return {.failure = "some processes of a hook that was stopped have not ended yet"};
    runner_.sleep(boot_now() + 20ms, [] { return false; });
  }

  HookFolder found = find_hooks(settings().hooks_dir, stage);
  // A node must not be drained if a hook that brings it back will not run.
  if (stage == Stage::pre_reboot)
    found.mistakes = mistakes_in_hooks(settings().hooks_dir, config_.line().hooks_dir_given);
  HookList hooks{found.paths, found.mistakes.empty() ? "" : found.mistakes.front()};
  if (!coordinating_) return hooks;

  for (const std::string& path : found.leftovers) {
    if (logged_skips_.insert(path).second)
      log(Priority::warning, format("skipping {}: {}", path, about_leftover));
  }
  if (stage == Stage::failed && !hooks.failure.empty()) log(Priority::warning, hooks.failure);
  return hooks;
}

}  // namespace nodelock::reboot
