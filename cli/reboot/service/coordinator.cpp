#include "cli/reboot/service/coordinator.h"

#include <cerrno>

#include "protocol/base/duration.h"
#include "protocol/base/text.h"
#include "protocol/os/system.h"
#include "protocol/program/log.h"

namespace nodelock::reboot {
namespace {

Fd lock_folder(const StateDir& folder) {
  Fd lock = folder.lock_for_coordinator();
  if (!lock)
    throw Failure(Code::busy, format("another coordinator is running on {}", folder.path()));
  return lock;
}

/// It changes when the wall clock is stepped.
Micros wall_offset() { return wall_now().time_since_epoch() - boot_now().time_since_epoch(); }

}  // namespace

Coordinator::Coordinator(Machine& machine, bool service)
    : machine_(machine),
      instance_lock_(lock_folder(machine.folder())),
      driver_(machine, machine.folder().state()) {
  driver_.state().coordinator = {
      boot_id(), getpid(), process_info(getpid()).value_or(ProcessInfo{}).start_ticks, service};
  machine.become_coordinator();
}

Plan Coordinator::make_pass(const Pass& pass) {
  Plan last = driver_.make_pass(pass);
  const Verdict& verdict = *last.verdict;
  if (std::exchange(logged_, verdict.steady_text) != verdict.steady_text) {
    log(verdict.code && verdict.code != Code::busy ? Priority::error : Priority::info,
        summary_of(verdict));
  }
  return last;
}

void Coordinator::serve() {
  log(Priority::info, format("checking every {}", format_duration(machine_.settings().period)));
  Runner& runner = machine_.runner();
  for (bool prompted = true; !runner.terminating();) {
    const Micros offset = wall_offset();
    const Plan last = make_pass({.service = true, .backs_off = !prompted});
    prompted = false;
    runner.sleep(last.look_again, [&] {
      prompted = runner.take_prompt();
      machine_.reporter().refresh();
      return prompted || machine_.reporter().take_changed_orders() || runner.terminating() ||
             std::chrono::abs(wall_offset() - offset) > 1s;
    });
  }
}

bool has_coordinator(const State& state) {
  const auto& process = state.coordinator;
  if (!process || process->boot_id != boot_id()) return false;
  const auto info = process_info(process->pid);
  // /proc may hide other users' processes.
  if (!info) return kill(process->pid, 0) != 0 && errno == EPERM;
  return !info->ended && info->start_ticks == process->start_ticks;
}

}  // namespace nodelock::reboot
