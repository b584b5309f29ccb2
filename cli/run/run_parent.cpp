#include "cli/run/run_parent.h"

#include <sys/socket.h>
#include <sys/wait.h>

#include <array>
#include <cerrno>

#include "protocol/os/system.h"

namespace nodelock::cli {

std::optional<int> RunParent::attend(Signals& signals, pid_t guardian, const Fd& socket) {
  for (;;) {
    std::array<pollfd, 3> fds{
        {{signals.fd(), POLLIN, 0}, {socket.get(), POLLIN, 0}, {child_signals_.fd(), POLLIN, 0}}};
    poll(fds.data(), fds.size(), -1);
    if (const auto info = fds[0].revents != 0 ? signals.take() : std::nullopt) {
      const auto number = static_cast<int>(info->ssi_signo);
      // The terminal signals a whole group, except that its hang-up goes to the session's leader.
      const Relay relay{
          number, info->ssi_code == SI_KERNEL && !(number == SIGHUP && getsid(0) == getpid())};
      send(socket.get(), &relay, sizeof relay, MSG_NOSIGNAL | MSG_DONTWAIT);
    }
    if (fds[2].revents != 0) {
      // A guardian that is stopped neither renews nor kills.
      child_signals_.take();
      siginfo_t stopped{};
      waitid(P_PID, guardian, &stopped, WSTOPPED | WNOHANG);
      if (stopped.si_pid == guardian) kill(guardian, SIGCONT);
    }
    if (fds[1].revents == 0) continue;
    Report report;
    const ssize_t size = recv(socket.get(), &report, sizeof report, 0);
    if (size < 0 && errno == ECONNRESET) continue;  // a relay was left unread
    if (!report.stays_on) waitpid(guardian, nullptr, 0);
    return size == sizeof report ? std::optional(report.status) : std::nullopt;
  }
}

}  // namespace nodelock::cli
