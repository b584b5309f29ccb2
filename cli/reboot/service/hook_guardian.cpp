#include "cli/reboot/service/hook_guardian.h"

#include <fcntl.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>

#include <array>
#include <cerrno>
#include <filesystem>

#include "cli/common/descendants.h"
#include "cli/common/signals.h"
#include "protocol/base/text.h"
#include "protocol/os/system.h"

namespace nodelock::reboot {
namespace {

constexpr Micros time_after_term = 2s;

/// Closes what the coordinator has opened. Its locks and connections must end when it does.
void close_all_but(std::initializer_list<int> kept) {
  std::vector<int> open;
  std::error_code ignored;
  for (const auto& entry : std::filesystem::directory_iterator("/proc/self/fd", ignored))
    open.push_back(static_cast<int>(parse_number(entry.path().filename().native()).value_or(-1)));
  for (const int fd : open) {
    const bool is_kept =
        fd <= STDERR_FILENO || std::find(kept.begin(), kept.end(), fd) != kept.end();
    if (!is_kept && fcntl(fd, F_GETFD) == FD_CLOEXEC) close(fd);
  }
}

/// Reaps the children that have ended, and reports the command's status. Returns whether any is
/// left.
bool reap(pid_t command, int socket) {
  int status = 0;
  pid_t pid = 0;
  while ((pid = waitpid(-1, &status, WNOHANG)) > 0) {
    if (pid == command) send(socket, &status, sizeof status, MSG_NOSIGNAL);
  }
  return pid == 0;
}

void signal_everything(pid_t command, int signal) {
  // The group is signalled too, because /proc may belong to another pid namespace.
  kill(-command, signal);
  for (const cli::Descendant& each : cli::descendants()) {
    if (getpgid(each.pid) != command) kill(each.pid, signal);
  }
}

/// Returns only when no process is left, however long that takes.
void end_processes(pid_t command, int socket) {
  if (!reap(command, socket)) return;
  signal_everything(command, SIGTERM);
  signal_everything(command, SIGCONT);
  const BootTime kill_at = boot_now() + time_after_term;
  while (reap(command, socket)) {
    if (boot_now() >= kill_at) signal_everything(command, SIGKILL);
    poll_until({}, boot_now() + 10ms);
  }
}

void guard(const cli::Command& command, int output, int socket, pid_t coordinator) {
  cli::Signals signals{SIGCHLD, SIGTERM, SIGINT, SIGHUP};
  const Fd nothing(open("/dev/null", O_RDONLY | O_CLOEXEC));
  const pid_t pid = cli::spawn(command, [&] {
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    redirect(nothing.get(), output);
  });
  close(output);
  if (pid < 0) send(socket, &pid, sizeof pid, MSG_NOSIGNAL);

  std::array<pollfd, 2> fds{{{socket, POLLIN, 0}, {signals.fd(), POLLIN, 0}}};
  while (fds[0].revents == 0) {
    poll(fds.data(), fds.size(), -1);
    while (const auto signal = signals.take_unless_ignored()) {
      if (signal != SIGCHLD && getppid() == coordinator) kill(coordinator, *signal);
    }
    reap(pid, socket);
  }
  char leave = 0;
  if (recv(socket, &leave, 1, 0) != 1) end_processes(pid, socket);
}

}  // namespace

void redirect(int input, int output) {
  setpgid(0, 0);
  dup2(input, STDIN_FILENO);
  dup2(output, STDOUT_FILENO);
  dup2(output, STDERR_FILENO);
}

HookGuardian::HookGuardian(const cli::Command& command, int output, int lock) {
  std::array<int, 2> ends{-1, -1};
  const bool paired = socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends.data()) == 0;
  socket_ = Fd(ends[0]);
  const Fd guardians_end(ends[1]);
  const pid_t coordinator = getpid();
  pid_ = paired ? fork() : -1;
  if (pid_ < 0) status_ = pid_ = -errno;
  if (pid_ != 0) return;

  setsid();
  prctl(PR_SET_CHILD_SUBREAPER, 1);
  // The name is not "nodelock-…", so that `pkill nodelock` leaves someone to clean up.
  prctl(PR_SET_NAME, "hook-guardian");
  socket_.reset();
  close_all_but({output, lock, guardians_end.get()});
  try {
    guard(command, output, guardians_end.get(), coordinator);
  } catch (const std::exception&) {
    _exit(1);  // this copy of the coordinator must not go on with the pass
  }
  _exit(0);
}

std::optional<int> HookGuardian::status() {
  int received = 0;
  if (!status_ && recv(fd(), &received, sizeof received, MSG_DONTWAIT) == sizeof received)
    status_ = received;
  return status_;
}

void HookGuardian::leave_the_rest() {
  send(fd(), "", 1, MSG_NOSIGNAL);
  socket_.reset();
}

}  // namespace nodelock::reboot
