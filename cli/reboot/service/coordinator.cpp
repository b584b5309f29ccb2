#include "cli/reboot/service/coordinator.h"

#include <cerrno>
#include <filesystem>

#include "cli/reboot/inputs/shell_line.h"
#include "cli/reboot/service/hooks.h"
#include "protocol/base/duration.h"
#include "protocol/base/text.h"
#include "protocol/os/system.h"
#include "protocol/program/log.h"

namespace nodelock::reboot {
namespace {

/// The state is read only after the folder has been taken.
State take_state(LinuxMachine& machine) {
  machine.become_coordinator();
  return machine.folder().state();
}

/// It changes when the wall clock is stepped.
Micros wall_offset() { return wall_now().time_since_epoch() - boot_now().time_since_epoch(); }

/// Returns the path of this program if an upgrade has replaced it.
std::optional<std::string> upgraded_program() {
  constexpr std::string_view mark = " (deleted)";
  std::error_code ignored;
  std::string path = std::filesystem::read_symlink("/proc/self/exe", ignored);
  if (!path.ends_with(mark)) return std::nullopt;
  path.resize(path.size() - mark.size());
  return access(path.c_str(), X_OK) == 0 ? std::optional(path) : std::nullopt;
}

[[noreturn]] void start_anew(const std::string& program, std::vector<std::string> arguments) {
  log(Priority::info, "starting the upgraded program");
  arguments.insert(arguments.begin(), program);
  std::vector<char*> words(arguments.size() + 1);
  std::ranges::transform(arguments, words.begin(), [](std::string& word) { return word.data(); });
  cli::give_back_signals();
  execv(program.c_str(), words.data());
  throw Failure(Code::internal, format("cannot start {}: {}", program, errno_text(errno)));
}

}  // namespace

Coordinator::Coordinator(LinuxMachine& machine, bool service)
    : machine_(machine), driver_(machine.world(), take_state(machine)) {
  driver_.state().coordinator = {
      boot_id(), getpid(), process_info(getpid()).value_or(ProcessInfo{}).start_ticks, service};
}

Plan Coordinator::make_pass(Trigger trigger) {
  machine_.begin_pass();
  driver_.state().coordinator->lacks_fleet = !machine_.config().line().fleet_fault.empty();
  Plan last = driver_.make_pass(trigger);
  const Verdict& verdict = *last.verdict;

  if (std::exchange(logged_, verdict.steady_text) != verdict.steady_text) {
    log(verdict.code && verdict.code != Code::busy ? Priority::error : Priority::info,
        with_whole_line(summary_of(verdict), verdict.output.command));
  }
  return last;
}

void Coordinator::serve() {
  using News = rollout::Listener::News;
  log(Priority::info, format("checking every {}", format_duration(machine_.settings().period)));
  Runner& runner = machine_.runner();
  for (bool prompted = true; !runner.terminating();) {
    const Micros offset = wall_offset();
    // The row names the actions, so that a request knows which nodes can obey it.
    const auto actions = find_actions(machine_.settings().hooks_dir);
    const Plan last = make_pass(prompted ? Trigger::order : Trigger::period);
    prompted = false;
    // The packages cannot restart the service if its own action runs their upgrade.
    if (const auto program = upgraded_program();
        program && !last.attempt() && !runner.terminating())
      start_anew(*program, machine_.config().line().arguments);
    runner.sleep(last.look_again, [&] {
      const News news = machine_.fleet().take_news();
      prompted = runner.take_prompt() || news == News::an_order_to_work;
      return machine_.follow_files() || prompted || news != News::none ||
             runner.health.take_change() ||
             find_actions(machine_.settings().hooks_dir) != actions || runner.terminating() ||
             std::chrono::abs(wall_offset() - offset) > 1s;
    });
  }
  // The row has to say that the node no longer vouches for itself.
  if (machine_.settings().fleet() && !driver_.state().attempts.open) make_pass(Trigger::order);
}

}  // namespace nodelock::reboot
