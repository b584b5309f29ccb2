#include "agent/local/linux_host.h"

#include <poll.h>
#include <sys/syscall.h>
#include <sys/timerfd.h>

#include <cerrno>
#include <csignal>

#include "protocol/base/failure.h"
#include "protocol/base/text.h"
#include "protocol/os/system.h"

namespace nodelock::local {
namespace {

/// Stands for the start of a process that /proc hides.
constexpr std::int64_t hidden_start = -1;

/// By system call, because glibc 2.36's <sys/pidfd.h> lacks C linkage.
Fd open_pidfd(std::int32_t pid) { return Fd(static_cast<int>(syscall(SYS_pidfd_open, pid, 0))); }

/// Returns in how many pid namespaces the process has a number. Unlike /proc/PID/ns, anyone may
/// read this. Where /proc hides other users' processes, a pidfd still tells it.
std::size_t namespace_depth(std::int32_t pid) {
  auto status = read_file(format("/proc/{}/status", pid));
  if (const Fd pidfd = status ? Fd() : open_pidfd(pid))
    status = read_file(format("/proc/self/fdinfo/{}", pidfd.get()));
  const std::string text = status.value_or("");
  for (const auto line : split(text, "\n")) {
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

BootTime LinuxHost::boot_began() {
  const std::int64_t ticks = process_info(1).value_or(ProcessInfo{}).start_ticks;
  const BootTime began{Millis{ticks * 1000 / sysconf(_SC_CLK_TCK)}};
  // The number wraps around if process 1 is older than the clock of this time namespace.
  return began <= boot_now() ? began : BootTime{};
}

core::Process LinuxHost::find_process(const core::Caller& caller, std::int32_t pid) {
  if (caller.pid == 0 || (pid != 0 && namespace_depth(caller.pid) != namespace_depth(getpid()))) {
    throw Failure(Code::invalid, format("pid {} means another process to the agent: the caller is "
                                        "in a different pid namespace",
                                        pid));
  }
  if (pid == 0) pid = caller.pid;
  const auto info = process_info(pid);
  const core::Process process{pid, info ? info->start_ticks : hidden_start};
  if (!is_running(process)) throw Failure(Code::invalid, format("no process {} is running", pid));
  return process;
}

bool LinuxHost::is_running(core::Process process) {
  if (const auto info = process_info(process.pid))
    return !info->ended &&
           (info->start_ticks == process.start_ticks || process.start_ticks == hidden_start);
  if (const Fd pidfd = open_pidfd(process.pid)) {
    pollfd ended{pidfd.get(), POLLIN, 0};
    return poll(&ended, 1, 0) != 1;
  }
  // There may have been no descriptor to ask with.
  return kill(process.pid, 0) == 0 || errno != ESRCH;
}

bool LinuxHost::watch(core::Process process) {
  Fd pidfd = open_pidfd(process.pid);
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
