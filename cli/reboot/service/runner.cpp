#include "cli/reboot/service/runner.h"

#include <fcntl.h>
#include <sys/epoll.h>
#include <sys/inotify.h>
#include <sys/wait.h>

#include <array>
#include <cerrno>

#include "cli/common/descendants.h"
#include "cli/reboot/service/hook_guardian.h"
#include "cli/reboot/service/state_dir.h"
#include "protocol/base/duration.h"
#include "protocol/base/text.h"
#include "protocol/os/system.h"
#include "protocol/program/log.h"

namespace nodelock::reboot {
namespace {

/// A process that outlasts KILL by this long is stuck in the kernel. Its guardian goes on waiting.
constexpr Micros longest_ending = 7s;

void add_to(const Fd& epoll, int fd) {
  epoll_event event{.events = EPOLLIN};
  epoll_ctl(epoll.get(), EPOLL_CTL_ADD, fd, &event);
}

}  // namespace

Runner::Runner(Agents& agents, bool service)
    : agents_(agents),
      service_(service),
      signals_{SIGTERM, SIGINT, SIGHUP, SIGCHLD},
      any_(epoll_create1(EPOLL_CLOEXEC)) {
  add_to(any_, signals_.fd());
}

void Runner::watch_orders(const std::string& folder) {
  orders_ = Fd(inotify_init1(IN_NONBLOCK | IN_CLOEXEC));
  if (!orders_ || inotify_add_watch(orders_.get(), folder.c_str(), IN_MOVED_TO | IN_DELETE) < 0) {
    throw Failure(Code::limit, format("cannot watch {}: {}", folder, errno_text(errno)));
  }
  add_to(any_, orders_.get());
}

void Runner::take_events() {
  while (const auto signal = signals_.take_unless_ignored()) {
    if (signal == SIGHUP && service_) {
      prompted_ = hup_ = true;
    } else if (signal != SIGCHLD) {
      terminating_ = true;
    }
  }
  int status = 0;
  for (pid_t pid = 0; (pid = waitpid(-1, &status, WNOHANG)) > 0;) ended_[pid] = status;

  alignas(inotify_event) std::array<char, 4096> buffer;
  for (ssize_t size = 0;
       orders_ && (size = read(orders_.get(), buffer.data(), buffer.size())) > 0;) {
    for (const char* at = buffer.data(); at < buffer.data() + size;) {
      const auto* event = reinterpret_cast<const inotify_event*>(at);
      const std::string_view name = event->len > 0 ? event->name : "";
      prompted_ = prompted_ || StateDir::is_order(name);
      at += sizeof(inotify_event) + event->len;
    }
  }
  log_bytes(output_.read());
  health.step();
  agents_.locks.step();
}

bool Runner::sleep(BootTime until, const Stop& stop) {
  for (;;) {
    take_events();
    agents_.fleet.step();
    if (stop()) return false;
    if (boot_now() >= until) return true;
    std::vector<pollfd> fds{{any_.get(), POLLIN, 0}};
    for (const int fd : agents_.descriptors()) fds.push_back({fd, POLLIN, 0});
    for (const int fd : health.descriptors()) fds.push_back({fd, POLLIN, 0});
    if (LogBacklog::drain()) fds.push_back({STDERR_FILENO, POLLOUT, 0});
    poll_until(fds, std::min({until, boot_now() + 1s, agents_.wake_at()}));
  }
}

Interruption Runner::interruption(Stop stop) {
  return {.fd = any_.get(), .period = 250ms, .check = [this, stop = std::move(stop)] {
            agents_.fleet.step();
            take_events();
            return stop();
          }};
}

Exit Runner::run_hook(const std::string& path, Millis timeout, const Stop& stop, const Fd& lock) {
  return run({path}, timeout, stop, Leftovers::stay_after_success, lock.get());
}

Exit Runner::shell(std::string command, Millis timeout, const Stop& stop) {
  Exit exit = run({"/bin/sh", "-c", command}, timeout, stop, Leftovers::stay_after_any_exit, -1);
  exit.output.command = std::move(command);
  return exit;
}

Exit Runner::run(const std::vector<std::string>& arguments, Millis timeout, const Stop& stop,
                 Leftovers leftovers, int lock) {
  Fd write_end = output_.open();
  if (!write_end) return exit_of(-errno, arguments.front());
  add_to(any_, output_.fd.get());
  ended_.clear();

  const cli::Orphans orphans;
  HookGuardian guardian({arguments, variables}, write_end.get(), lock);
  write_end.reset();
  add_to(any_, guardian.fd());
  const auto guardian_ended = [&] { return guardian.pid() < 0 || ended_.contains(guardian.pid()); };
  const bool timed_out = sleep(boot_now() + timeout, [&] {
    agents_.fleet.remark(output_.last_status());
    return guardian.status() || guardian_ended() || stop();
  });
  agents_.fleet.remark("");
  const auto status = guardian.status();
  if (!status && guardian_ended()) {
    // The guardian stands in for the coordinator, so its death is a crash of the coordinator.
    orphans.end_all();
    cli::die_of(SIGKILL);
  }

  Exit exit = status ? exit_of(*status, arguments.front()) : unfinished(timed_out, timeout);
  const bool may_stay =
      leftovers == Leftovers::stay_after_success ? exit.good() : exit.code.has_value();
  may_stay ? guardian.leave_the_rest() : guardian.end_everything();
  sleep(boot_now() + longest_ending, guardian_ended);
  finish_output();
  exit.output.lines = output_.last_lines();
  exit.explain(output_.last_status());
  return exit;
}

void Runner::finish_output() {
  log_bytes(output_.read());
  log_bytes(output_.read());  // the second read finds the end
  const Fd rest = std::move(output_.fd);
  if (!rest) return;
  // The command has left a process behind, which would die of writing to a closed pipe.
  epoll_ctl(any_.get(), EPOLL_CTL_DEL, rest.get(), nullptr);
  fcntl(rest.get(), F_SETFL, 0);
  cli::spawn({{"/bin/cat"}}, [&] { redirect(rest.get(), STDERR_FILENO); });
}

Exit Runner::shell_for_good(const std::string& line, Millis timeout,
                            const std::function<void()>& started) {
  const Fd nothing(open("/dev/null", O_RDONLY | O_CLOEXEC));
  ended_.clear();
  const pid_t pid = cli::spawn({{"/bin/sh", "-c", line}, variables},
                               [&] { redirect(nothing.get(), STDERR_FILENO); });
  started();
  if (pid < 0) return exit_of(pid, "/bin/sh");
  const bool timed_out =
      sleep(boot_now() + timeout, [&] { return ended_.contains(pid) || terminating_; });
  return ended_.contains(pid) ? exit_of(ended_[pid], "/bin/sh") : unfinished(timed_out, timeout);
}

}  // namespace nodelock::reboot
