// `nodelock run` as its caller sees it: takes the lock, and ends as the command did.
#include <sys/socket.h>
#include <sys/wait.h>

#include <array>
#include <cerrno>

#include "cli/run/run_parent.h"
#include "cli/verbs/ancestry.h"
#include "cli/verbs/run_line.h"
#include "cli/verbs/verbs.h"
#include "protocol/base/text.h"
#include "protocol/os/system.h"
#include "protocol/program/log.h"

namespace nodelock::cli {
namespace {

constexpr Millis default_ttl = 30s;

/// Asks for the hold. If the agent is old or its max-ttl is short, asks again with fewer demands.
Reply ask(RunLine& line, Signals& signals) {
  Acquire& request = line.claim.request;
  const bool ttl_given = request.ttl.has_value();
  request.ttl = request.ttl.value_or(default_ttl);
  Reply reply = line.claim.obtain(signals);
  if (reply.error && is_too_new(*reply.error) &&
      std::exchange(request.halt_if_forced, std::nullopt))
    reply = line.claim.obtain(signals);
  if (reply.error && is_too_new(*reply.error)) {
    if (line.terms.cooldown || line.terms.halts_on_failure) {
      throw Failure(
          Code::protocol,
          "the agent is too old for --cooldown and --on-failure; upgrade it, and restart it");
    }
    line.terms.old_agent = true;
    request.this_boot_until_release.reset();
    if (std::exchange(request.within, std::nullopt)) request.wait = 0ms;
    reply = line.claim.obtain(signals);
  }
  if (request.within && reply.is(Code::denied)) {
    request.within.reset();
    request.wait = 0ms;
    reply = line.claim.obtain(signals);
  }
  if (!ttl_given && reply.error && reply.error->max_ttl) {
    request.ttl = reply.error->max_ttl;
    reply = line.claim.obtain(signals);
  }
  return reply;
}

/// A run inside a shared run gets a hold of its own. If that would mean queueing behind someone who
/// waits for the outer run, it shares the outer run's hold instead.
void obtain(RunLine& line, Client& client, Signals& signals) {
  Acquire& request = line.claim.request;
  HeldLocks& held = line.claim.held;
  const auto outer = ancestors_hold(client, request.name);
  if (outer && (outer->hold.mode != Mode::shared || request.mode != Mode::shared))
    throw nesting_conflict(outer->hold);
  if (outer) request.within = outer->hold.token;

  Reply reply = ask(line, signals);
  const bool needs_own = line.terms.cooldown || line.terms.halts_on_failure;
  if (outer && !request.within && !needs_own && reply.is(Code::busy)) {
    HeldLock& joined = held.add(client, outer->hold, outer->sent, false);
    if (request.max_hold) joined.renewer.limit_to(outer->sent + *request.max_hold);
    return;
  }
  const auto hold = reply.get<HoldInfo>();
  reply = client.with_known_deadline(reply);
  if (!reply.error) {
    held.add(client, reply.get<HoldInfo>(), reply.sent, true);
    return;
  }
  if (!reply.is(Code::not_held))
    throw Failure(with_unknown_outcome(*reply.error, hold.name, {.owner = hold.owner}));
  throw Failure(Code::lost,
                format("lost the lock before the command started: {}", reply.error->message));
}

/// Takes all the locks or none. They share one wait.
void obtain_all(RunLine& line, Client& client, Signals& signals) {
  const Acquire asked = line.claim.request;
  const BootTime began = boot_now();
  try {
    for (const std::string& name : line.names) {
      Acquire& request = line.claim.request = asked;
      request.name = name;
      if (asked.wait != wait_forever)
        request.wait = std::max(asked.wait - to_millis(boot_now() - began), 0ms);
      obtain(line, client, signals);
    }
  } catch (const Failure&) {
    line.claim.held.give_back();
    throw;
  }
}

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

  RunParent parent;
  std::array<int, 2> ends{-1, -1};
  const bool paired = socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends.data()) == 0;
  Fd to_guardian(ends[0]);
  Fd to_parent(ends[1]);
  const pid_t pid = paired ? fork() : -1;
  if (pid < 0) {
    const std::string why = errno_text(errno);
    locks.give_back();
    call.fail({.message = format("cannot start a process: {}", why)});
    return 126;
  }
  call.leave_stdout();
  if (pid == 0) {
    to_guardian.reset();
    Guardian(call, locks, to_parent.get(), line.terms).supervise(line.command);
    _exit(0);
  }
  to_parent.reset();
  for (HeldLock& lock : locks) lock.client.connection().reset();

  const auto status = parent.attend(signals, pid, to_guardian);
  if (!status) {
    throw Failure(
        Code::lost,
        format("the guardian of hold {} on {} was killed, and {}; the hold is left to its deadline",
               hold.token, hold.name,
               parent.end_orphans() ? "the command was killed with it"
                                    : "some of the command's processes could not be ended"));
  }
  if (WIFSIGNALED(*status)) die_of(WTERMSIG(*status));
  return WEXITSTATUS(*status);
}

}  // namespace nodelock::cli
