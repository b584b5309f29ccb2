#include "cli/reboot/service/runner.h"

#include <fcntl.h>
#include <sys/epoll.h>
#include <sys/inotify.h>
#include <sys/prctl.h>
#include <sys/wait.h>

#include <array>
#include <cerrno>

#include "cli/common/spawn.h"
#include "cli/reboot/service/state_dir.h"
#include "protocol/base/duration.h"
#include "protocol/base/text.h"
#include "protocol/os/system.h"

namespace nodelock::reboot {
namespace {

constexpr Micros grace = 2s;
constexpr std::size_t kept_bytes = 1024;
constexpr std::size_t kept_lines = 5;

void add_to(const Fd& epoll, int fd) {
  epoll_event event{.events = EPOLLIN};
  epoll_ctl(epoll.get(), EPOLL_CTL_ADD, fd, &event);
}

std::string last_lines(std::string_view text) {
  const auto lines = split(text, "\r\n");
  std::string kept;
  for (const auto line : std::span(lines).last(std::min(lines.size(), kept_lines))) {
    kept += format("{}{}", kept.empty() ? "" : "\n", printable(line));
  }
  return kept;
}

}  // namespace

Runner::Runner(Locks& locks, bool service)
    : locks_(locks),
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
    if (signal != SIGCHLD) (signal == SIGHUP && service_ ? prompted_ : terminating_) = true;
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
  copy_output();
  locks_.step();
}

/// One read takes all that a pipe holds.
void Runner::copy_output() {
  if (!output_) return;
  std::string chunk(fcntl(output_.get(), F_GETPIPE_SZ), '\0');
  const ssize_t size = read(output_.get(), chunk.data(), chunk.size());
  if (size == 0) output_.reset();
  if (size <= 0) return;
  chunk.resize(size);
  write_all(STDERR_FILENO, chunk);
  last_output_ += chunk;
  last_output_.erase(0, last_output_.size() - std::min(last_output_.size(), kept_bytes));
}

bool Runner::sleep(BootTime until, const Stop& stop) {
  for (;;) {
    take_events();
    if (stop()) return false;
    if (boot_now() >= until) return true;
    std::vector<pollfd> fds = locks_.descriptors();
    fds.push_back({any_.get(), POLLIN, 0});
    poll_until(fds, std::min({until, boot_now() + 1s, locks_.wake_at()}));
  }
}

Interruption Runner::interruption(Stop stop) {
  return {.fd = any_.get(), .period = 1s, .check = [this, stop = std::move(stop)] {
            take_events();
            return stop();
          }};
}

/// Without an `input`, the command reads from /dev/null. Returns the pid, or -errno.
pid_t Runner::start(std::vector<std::string> arguments, int input, int output, bool outlives) {
  const Fd nothing(open("/dev/null", O_RDONLY | O_CLOEXEC));
  ended_.clear();
  return cli::spawn({std::move(arguments), variables}, [&] {
    setpgid(0, 0);
    if (!outlives) prctl(PR_SET_PDEATHSIG, SIGKILL);
    dup2(input >= 0 ? input : nothing.get(), STDIN_FILENO);
    dup2(output, STDOUT_FILENO);
    dup2(output, STDERR_FILENO);
  });
}

Exit Runner::await(pid_t pid, Millis timeout, const Stop& stop) {
  if (pid < 0) {
    return {.code = pid == -ENOENT ? 127 : 126,
            .text = format("could not be run: {}", errno_text(-pid))};
  }
  const bool timed_out =
      sleep(boot_now() + timeout, [&] { return ended_.contains(pid) || stop(); });
  if (!ended_.contains(pid)) {
    return {.text =
                timed_out ? format("timed out after {}", format_duration(timeout)) : "was stopped"};
  }
  const int status = ended_[pid];
  if (WIFSIGNALED(status)) {
    return {.signal = WTERMSIG(status),
            .text = format("was killed by signal {}", WTERMSIG(status))};
  }
  return {.code = WEXITSTATUS(status), .text = format("exited with {}", WEXITSTATUS(status))};
}

Exit Runner::run(std::vector<std::string> arguments, Millis timeout, const Stop& stop) {
  std::array<int, 2> ends{};
  if (pipe2(ends.data(), O_CLOEXEC) != 0) return await(-errno, timeout, stop);
  output_ = Fd(ends[0]);
  fcntl(output_.get(), F_SETFL, O_NONBLOCK);
  add_to(any_, output_.get());
  last_output_.clear();
  const std::string program = arguments.front();
  const pid_t pid = start(std::move(arguments), -1, Fd(ends[1]).get(), false);

  Exit exit = await(pid, timeout, stop);
  if (pid < 0) exit.text = format("could not be run: {}", cli::why_not_run(program, -pid));
  if (!exit.code && !exit.signal) {
    for (const int signal : {SIGTERM, SIGKILL}) {
      kill(-pid, signal);
      sleep(boot_now() + grace, [&] { return ended_.contains(pid); });
    }
  }
  copy_output();
  copy_output();  // the second read finds the end
  if (output_) {
    // The command has left a process behind, which would die of writing to a closed pipe.
    epoll_ctl(any_.get(), EPOLL_CTL_DEL, output_.get(), nullptr);
    fcntl(output_.get(), F_SETFL, 0);
    start({"/bin/cat"}, output_.get(), STDERR_FILENO, true);
    output_.reset();
  }
  exit.output = last_lines(last_output_);
  return exit;
}

Exit Runner::shell_for_good(const std::string& line, Millis timeout) {
  return await(start({"/bin/sh", "-c", line}, -1, STDERR_FILENO, true), timeout,
               [this] { return terminating_; });
}

}  // namespace nodelock::reboot
