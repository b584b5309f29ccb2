#include "cli/run/run_parent.h"

#include <sys/socket.h>
#include <sys/wait.h>

#include <array>
#include <cerrno>

namespace nodelock::cli {

Report attend(Signals& signals, pid_t keeper, const Fd& socket, const Orphans& orphans) {
  for (;;) {
    std::array<pollfd, 2> fds{{{signals.fd(), POLLIN, 0}, {socket.get(), POLLIN, 0}}};
    poll(fds.data(), fds.size(), -1);
    if (const auto info = fds[0].revents != 0 ? signals.take() : std::nullopt) {
      const auto number = static_cast<int>(info->ssi_signo);
      // The terminal signals a whole group, except that its hang-up goes to the session's leader.
      const Relay relay{
          number, info->ssi_code == SI_KERNEL && !(number == SIGHUP && getsid(0) == getpid())};
      send(socket.get(), &relay, sizeof relay, MSG_NOSIGNAL | MSG_DONTWAIT);
    }
    if (fds[1].revents == 0) continue;
    Report report;
    const ssize_t size = recv(socket.get(), &report, sizeof report, 0);
    if (size < 0 && errno == ECONNRESET) continue;  // a relay was left unread
    if (size != sizeof report) {
      return {orphans.end_all() ? Report::Kind::guardian_killed
                                : Report::Kind::guardian_killed_and_stuck};
    }
    if (report.kind == Report::Kind::done || report.kind == Report::Kind::guardian_killed)
      waitpid(keeper, nullptr, 0);
    return report;
  }
}

}  // namespace nodelock::cli
