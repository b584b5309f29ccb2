#include "cli/reboot/runner.h"

#include <fcntl.h>
#include <sys/epoll.h>
#include <sys/inotify.h>
#include <sys/prctl.h>
#include <sys/wait.h>

#include <array>
#include <cerrno>

#include "cli/common/spawn.h"
#include "cli/reboot/state.h"
#include "protocol/base/duration.h"
#include "protocol/base/text.h"
#include "protocol/os/system.h"

namespace nodelock::reboot {
namespace {

constexpr Micros grace = 2s;

void add_to(const Fd& epoll, int fd) {
  epoll_event event{.events = EPOLLIN};
  epoll_ctl(epoll.get(), EPOLL_CTL_ADD, fd, &event);
}

}  // namespace

Runner::Runner()
    : signals_{SIGTERM, SIGINT, SIGHUP, SIGCHLD}, either_(epoll_create1(EPOLL_CLOEXEC)) {
  add_to(either_, signals_.fd());
}

void Runner::watch_orders(const std::string& folder) {
  orders_ = Fd(inotify_init1(IN_NONBLOCK | IN_CLOEXEC));
  if (!orders_ || inotify_add_watch(orders_.get(), folder.c_str(), IN_MOVED_TO | IN_DELETE) < 0) {
    throw Failure(Code::limit, format("cannot watch {}: {}", folder, errno_text(errno)));
  }
  add_to(either_, orders_.get());
}

void Runner::take_events() {
  while (const auto signal = signals_.take_unless_ignored())
    terminating_ = terminating_ || signal != SIGCHLD;
  int status = 0;
  for (pid_t pid = 0; (pid = waitpid(-1, &status, WNOHANG)) > 0;) ended_[pid] = status;

  alignas(inotify_event) std::array<char, 4096> buffer;
  for (ssize_t size = 0;
       orders_ && (size = read(orders_.get(), buffer.data(), buffer.size())) > 0;) {
    for (const char* at = buffer.data(); at < buffer.data() + size;) {
      const auto* event = reinterpret_cast<const inotify_event*>(at);
      const std::string_view name = event->len > 0 ? event->name : "";
      new_orders_ = new_orders_ || name == StateDir::request_file || name == StateDir::pause_file;
      at += sizeof(inotify_event) + event->len;
    }
  }
  for (cli::Keeper& keeper : keepers) keeper.step();
}

bool Runner::sleep(BootTime until, const Stop& stop) {
  for (;;) {
    take_events();
    if (stop()) return false;
    if (boot_now() >= until) return true;
    BootTime wake = std::min(until, boot_now() + 1s);
    std::vector<pollfd> fds{{either_.get(), POLLIN, 0}};
    for (const cli::Keeper& keeper : keepers) {
      fds.push_back(keeper.descriptor());
      wake = std::min(wake, keeper.wake_at());
    }
    poll_until(fds, wake);
  }
}

Interruption Runner::interruption(Stop stop) {
  return {.fd = either_.get(), .period = 1s, .check = [this, stop = std::move(stop)] {
            take_events();
            return stop();
          }};
}

Exit Runner::run(std::vector<std::string> arguments, Millis timeout, const Stop& stop,
                 bool sacred) {
  const Fd nothing(open("/dev/null", O_RDONLY | O_CLOEXEC));
  ended_.clear();
  const pid_t pid = cli::spawn({std::move(arguments), variables}, [&] {
    setpgid(0, 0);
    if (!sacred) prctl(PR_SET_PDEATHSIG, SIGKILL);
    dup2(nothing.get(), STDIN_FILENO);
    dup2(STDERR_FILENO, STDOUT_FILENO);
  });
  if (pid < 0)
    return {.code = pid == -ENOENT ? 127 : 126,
            .text = format("could not be run: {}", errno_text(-pid))};

  const auto ended = [&] { return ended_.contains(pid); };
  const bool timed_out = sleep(boot_now() + timeout, [&] { return ended() || stop(); });
  if (ended()) {
    const int status = ended_[pid];
    if (WIFSIGNALED(status)) return {.text = format("was killed by signal {}", WTERMSIG(status))};
    return {.code = WEXITSTATUS(status), .text = format("exited with {}", WEXITSTATUS(status))};
  }
  if (!sacred) {
    kill(-pid, SIGTERM);
    sleep(boot_now() + grace, ended);
    kill(-pid, SIGKILL);
    sleep(boot_now() + grace, ended);
  }
  return {
      .timed_out = timed_out,
      .text = timed_out ? format("timed out after {}", format_duration(timeout)) : "was stopped"};
}

}  // namespace nodelock::reboot
