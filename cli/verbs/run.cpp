// `nodelock run` as its caller sees it: takes the lock, and ends as the command did.
#include <sys/socket.h>
#include <sys/wait.h>

#include <array>

#include "cli/run/keeper.h"
#include "cli/run/run_parent.h"
#include "cli/verbs/ancestry.h"
#include "cli/verbs/run_locks.h"
#include "cli/verbs/verbs.h"
#include "protocol/base/text.h"
#include "protocol/os/system.h"
#include "protocol/program/log.h"

namespace nodelock::cli {
namespace {

/// Sets the command's variables. Returns the hold on the lock that was named first.
HoldInfo describe_holds(RunLine& line, HeldLocks& locks) {
  HoldInfo first;
  std::string held = environment("NODELOCK_HELD").value_or("");
  for (const HeldLock& lock : locks) {
    if (lock.hold().name == line.name) first = lock.hold();
    if (lock.is_own) held = held_with(held, lock.client.socket(), lock.hold().token);
  }
  line.command.variables = {{"NODELOCK_NAME", first.name},
                            {"NODELOCK_TOKEN", std::to_string(first.token)},
                            {"NODELOCK_HELD", held}};
  return first;
}

}  // namespace

int run(Invocation& call) {
  RunLine line(call);
  Client& client = call.client();
  Signals signals{SIGTERM, SIGINT, SIGHUP, SIGQUIT, SIGUSR1, SIGUSR2};
  const BootTime asked = boot_now();
  obtain_all(line, client, signals);
  HeldLocks& locks = line.claim.held;
  const HoldInfo hold = describe_holds(line, locks);
  if (line.verbose) {
    log(Priority::info,
        format("getting the lock took {}; running {}", format_duration(boot_now() - asked),
               line.command.arguments.front()));
  }

  const Orphans orphans;
  std::array<int, 2> ends{-1, -1};
  const bool paired = socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends.data()) == 0;
  Fd to_guardian(ends[0]);
  Fd to_caller(ends[1]);
  const Caller caller(getpid(), to_caller.get());
  const pid_t keeper = paired ? fork() : -1;
  if (keeper < 0) return could_not_fork(locks);
  call.leave_stdout();
  if (keeper == 0) {
    to_guardian.reset();
    keep(caller, locks, [&] { Guardian(call, locks, caller, line.terms).supervise(line.command); });
    _exit(0);
  }
  to_caller.reset();
  locks.hang_up();

  const auto [kind, status] = attend(signals, keeper, to_guardian, orphans);
  if (kind == Report::Kind::guardian_killed || kind == Report::Kind::guardian_killed_and_stuck) {
    throw Failure(Code::lost,
                  format("the guardian of hold {} on {} was killed, and {}", hold.token, hold.name,
                         kind == Report::Kind::guardian_killed
                             ? "the command was killed with it; the hold is left to its deadline"
                             : "some of the command's processes could not be ended"));
  }
  if (WIFSIGNALED(status)) die_of(WTERMSIG(status));
  return WEXITSTATUS(status);
}

}  // namespace nodelock::cli
