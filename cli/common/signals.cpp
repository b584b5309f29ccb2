#include "cli/common/signals.h"

#include <sys/prctl.h>

#include "protocol/base/failure.h"

namespace nodelock::cli {
namespace {

sigset_t callers_mask;
sighandler_t callers_sigchld = SIG_DFL;

sigset_t set_of(std::initializer_list<int> numbers) {
  sigset_t set;
  sigemptyset(&set);
  for (const int number : numbers) sigaddset(&set, number);
  return set;
}

}  // namespace

Signals::Signals(std::initializer_list<int> numbers) {
  const sigset_t set = set_of(numbers);
  sigprocmask(SIG_BLOCK, &set, nullptr);
  fd_ = Fd(signalfd(-1, &set, SFD_NONBLOCK | SFD_CLOEXEC));
  if (!fd_) throw Failure(Code::limit, "too many open files");
}

std::optional<signalfd_siginfo> Signals::take() {
  signalfd_siginfo info{};
  if (read(fd(), &info, sizeof info) != sizeof info) return std::nullopt;
  return info;
}

std::optional<int> Signals::take_unless_ignored() {
  while (const auto info = take()) {
    const auto number = static_cast<int>(info->ssi_signo);
    struct sigaction action{};
    sigaction(number, nullptr, &action);
    if (action.sa_handler != SIG_IGN) return number;
  }
  return std::nullopt;
}

void take_over_signals() {
  const sigset_t set = set_of({SIGPIPE, SIGXFSZ});
  sigprocmask(SIG_BLOCK, &set, &callers_mask);
  callers_sigchld = std::signal(SIGCHLD, SIG_DFL);
}

void give_back_signals() {
  std::signal(SIGCHLD, callers_sigchld);
  sigprocmask(SIG_SETMASK, &callers_mask, nullptr);
}

void die_of(int signal) {
  prctl(PR_SET_DUMPABLE, 0);
  std::signal(signal, SIG_DFL);
  const sigset_t set = set_of({signal});
  sigprocmask(SIG_UNBLOCK, &set, nullptr);
  kill(getpid(), signal);
  _exit(128 + signal);  // process 1 is immune to its own signals
}

}  // namespace nodelock::cli
