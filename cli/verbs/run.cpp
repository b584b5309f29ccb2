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
Inherited obtain(RunLine& line, Client& client, Signals& signals) {
  Acquire& request = line.claim.request;
  const auto outer = ancestors_hold(client, request.name);
  if (outer && (outer->hold.mode != Mode::shared || request.mode != Mode::shared))
    throw nesting_conflict(outer->hold);
  if (outer) request.within = outer->hold.token;

  Reply reply = ask(line, signals);
  const bool needs_own = line.terms.cooldown || line.terms.halts_on_failure;
  if (outer && !request.within && !needs_own && (reply.is(Code::busy) || reply.is(Code::halted))) {
    line.terms.owns_hold = false;
    return *outer;
  }
  const auto hold = reply.get<HoldInfo>();
  reply = client.with_known_deadline(reply);
  if (!reply.error) return {reply.get<HoldInfo>(), reply.sent};
  if (!reply.is(Code::not_held))
    throw Failure(with_unknown_outcome(*reply.error, hold.name, {.owner = hold.owner}));
  throw Failure(Code::lost,
                format("lost the lock before the command started: {}", reply.error->message));
}

[[noreturn]] void become_guardian(Invocation& call, const RunLine& line, const Inherited& held,
                                  const Fd& parent) {
  HoldRenewer renewer(call.client(), held.hold, held.sent,
                      line.terms.owns_hold ? HoldRenewer::Role::renew : HoldRenewer::Role::follow);
  if (const auto most = line.claim.request.max_hold; most && !line.terms.owns_hold)
    renewer.limit_to(held.sent + *most);
  const int status = Guardian(call, renewer, parent.get(), line.terms).supervise(line.command);
  send(parent.get(), &status, sizeof status, MSG_NOSIGNAL);
  _exit(0);
}

}  // namespace

int run(Invocation& call) {
  RunLine line(call);
  Client& client = call.client();
  Signals signals{SIGTERM, SIGINT, SIGHUP, SIGQUIT, SIGUSR1, SIGUSR2};
  const BootTime asked = boot_now();
  const Inherited held = obtain(line, client, signals);
  const HoldInfo& hold = held.hold;
  if (line.verbose) {
    log(Priority::info,
        format("getting the lock took {}; running {}", format_duration(boot_now() - asked),
               line.command.arguments.front()));
  }
  auto& variables = line.command.variables;
  variables = {{"NODELOCK_NAME", hold.name}, {"NODELOCK_TOKEN", std::to_string(hold.token)}};
  if (line.terms.owns_hold) variables["NODELOCK_HELD"] = held_with(client.socket(), hold.token);

  RunParent parent;
  std::array<int, 2> ends{-1, -1};
  const bool paired = socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends.data()) == 0;
  Fd to_guardian(ends[0]);
  Fd to_parent(ends[1]);
  const pid_t pid = paired ? fork() : -1;
  if (pid < 0) {
    const std::string why = errno_text(errno);
    if (line.terms.owns_hold) line.claim.give_back(hold);
    call.fail({.message = format("cannot start a process: {}", why)});
    return 126;
  }
  call.leave_stdout();
  if (pid == 0) {
    to_guardian.reset();
    become_guardian(call, line, held, to_parent);
  }
  to_parent.reset();
  client.connection().reset();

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
