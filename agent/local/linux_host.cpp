#include "agent/local/linux_host.h"

#include <sys/syscall.h>
#include <sys/timerfd.h>

#include <cerrno>
#include <csignal>

#include "protocol/base/failure.h"
#include "protocol/base/text.h"
#include "protocol/os/system.h"

namespace nodelock::local {
namespace {

/// In how many pid namespaces the process has a number. Unlike /proc/PID/ns, anyone may read this.
std::size_t namespace_depth(const std::string& process) {
  const std::string status = read_file(format("/proc/{}/status", process)).value_or("");
  for (const auto line : split(status, "\n")) {
    if (line.starts_with("NSpid:")) return split(line, "\t").size() - 1;
  }
  return 0;
}

}  // namespace

LinuxHost::LinuxHost(agent::Loop& loop)
    : loop_(loop),
      step_timer_(timerfd_create(CLOCK_REALTIME, TFD_NONBLOCK | TFD_CLOEXEC)),
      step_poller_(loop, step_timer_.get(), UV_READABLE, [this](int) { await_clock_step(); }) {
  await_clock_step();
}

void LinuxHost::await_clock_step() {
  // The timer never rings; it is only there to be cancelled. Waking the loop is enough, because
  // every turn compares the clocks. ECANCELED from this call still arms it.
  const itimerspec far_off{.it_value = {.tv_sec = std::int64_t{1} << 33}};
  timerfd_settime(step_timer_.get(), TFD_TIMER_ABSTIME | TFD_TIMER_CANCEL_ON_SET, &far_off,
                  nullptr);
}

ClockReading LinuxHost::read_clocks() {
  const BootTime before = boot_now();
  const WallTime wall = wall_now();
  const BootTime after = boot_now();
  return {after, wall, after - before};
}

std::string LinuxHost::boot_id() { return nodelock::boot_id(); }

core::Process LinuxHost::find_process(const core::Caller& caller, std::int32_t pid) {
  if (caller.pid == 0 ||
      (pid != 0 && namespace_depth(std::to_string(caller.pid)) != namespace_depth("self"))) {
    throw Failure(Code::invalid, format("pid {} means another process to the agent: the caller is "
                                        "in a different pid namespace",
                                        pid));
  }
  if (pid == 0) pid = caller.pid;
  const auto info = process_info(pid);
  if (!info || info->ended) throw Failure(Code::invalid, format("no process {} is running", pid));
  return {pid, info->start_ticks};
}

bool LinuxHost::is_running(core::Process process) {
  if (const auto info = process_info(process.pid))
    return !info->ended && info->start_ticks == process.start_ticks;
  // There may have been no descriptor to read /proc with.
  return kill(process.pid, 0) == 0 || errno != ESRCH;
}

bool LinuxHost::watch(core::Process process) {
  // By system call, because glibc 2.36's <sys/pidfd.h> lacks C linkage.
  Fd pidfd(static_cast<int>(syscall(SYS_pidfd_open, process.pid, 0)));
  if (!pidfd && errno != ESRCH && errno != EINVAL && errno != ENOENT) {
    throw Failure(Code::limit,
                  format("cannot watch process {}: {}", process.pid, errno_text(errno)));
  }
  // Checked after opening: the pid may have passed to another process.
  if (!pidfd || !is_running(process)) return false;
  auto poller =
      std::make_unique<agent::Poller>(loop_, pidfd.get(), UV_READABLE, [this, process](int) {
        exited_.push_back(process);
        unwatch(process);
      });
  watched_.emplace(process, Watched{std::move(pidfd), std::move(poller)});
  return true;
}

}  // namespace nodelock::local
