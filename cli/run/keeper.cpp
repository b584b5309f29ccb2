#include "cli/run/keeper.h"

#include <sys/prctl.h>
#include <sys/wait.h>

#include <cerrno>

#include "cli/run/job.h"
#include "protocol/base/text.h"
#include "protocol/program/log.h"

namespace nodelock::cli {
namespace {

/// A process that cannot be killed keeps the holds for as long as they can be renewed.
void end_orphans(const Orphans& orphans, Caller& caller, HeldLocks& locks) {
  const BootTime began = boot_now();
  for (Micros spent{}; orphans.kill_any(); spent = boot_now() - began) {
    if (spent > 100ms) locks.step();
    if (spent > 5s) {
      caller.report({Report::Kind::guardian_killed_and_stuck});
      if (boot_now() >= locks.seen().deadline) return;
    }
    const Micros pause = std::min<Micros>(10ms + spent / 10, locks.shortest_ttl() / 10);
    poll_until({}, boot_now() + pause);
  }
  caller.report({Report::Kind::guardian_killed});
}

}  // namespace

void keep(Caller caller, HeldLocks& locks, const std::function<void()>& guardian) {
  sigset_t all;
  sigfillset(&all);
  sigprocmask(SIG_SETMASK, &all, nullptr);
  prctl(PR_SET_NAME, keeper_name);
  const Orphans orphans;
  const pid_t pid = fork();
  if (pid == 0) return guardian();
  if (pid < 0) return caller.report({.status = W_EXITCODE(could_not_fork(locks), 0)});

  setsid();
  give_up_inherited_descriptors();
  locks.hang_up();
  int status = 0;
  // A guardian that is stopped neither renews nor kills.
  while (waitpid(pid, &status, WUNTRACED) == pid && WIFSTOPPED(status)) kill(pid, SIGCONT);
  if (status != 0) end_orphans(orphans, caller, locks);
}

int could_not_fork(HeldLocks& locks) {
  log(Priority::error, format("cannot start a process: {}", errno_text(errno)));
  locks.give_back();
  return 126;
}

}  // namespace nodelock::cli
