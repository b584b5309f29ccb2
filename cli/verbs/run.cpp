// `nodelock run` as its caller sees it: takes the lock, passes signals on, ends as the command did.
#include <sys/socket.h>
#include <sys/wait.h>

#include <array>
#include <cerrno>

#include "cli/run/guardian.h"
#include "cli/verbs/ancestry.h"
#include "cli/verbs/claim.h"
#include "cli/verbs/verbs.h"
#include "protocol/base/text.h"
#include "protocol/os/system.h"

namespace nodelock::cli {
namespace {

constexpr Millis default_ttl = 30s;
constexpr Millis default_grace = 5s;

Inherited obtain(Claim& claim, Client& client, Signals& signals) {
  const bool ttl_given = claim.request.ttl.has_value();
  if (!ttl_given) claim.request.ttl = default_ttl;
  Reply reply = claim.obtain(signals);
  if (!ttl_given && reply.error && reply.error->max_ttl) {
    claim.request.ttl = reply.error->max_ttl;
    reply = claim.obtain(signals);
  }
  const auto hold = reply.get<HoldInfo>();
  reply = client.with_known_deadline(reply);
  if (!reply.error) return {reply.get<HoldInfo>(), reply.sent};
  if (!reply.is(Code::not_held))
    throw Failure(with_unknown_outcome(*reply.error, hold.name, {.owner = hold.owner}));
  throw Failure(Code::lost,
                format("lost the lock before the command started: {}", reply.error->message));
}

/// Relays signals until the guardian reports a wait status, or dies.
std::optional<int> attend(Signals& signals, const Fd& guardian) {
  for (;;) {
    std::array<pollfd, 2> fds{{{signals.fd(), POLLIN, 0}, {guardian.get(), POLLIN, 0}}};
    poll(fds.data(), fds.size(), -1);
    if (const auto info = fds[0].revents != 0 ? signals.take() : std::nullopt) {
      const auto number = static_cast<int>(info->ssi_signo);
      // The terminal signals a whole group, except that its hang-up goes to the session's leader.
      const Relay relay{
          number, info->ssi_code == SI_KERNEL && !(number == SIGHUP && getsid(0) == getpid())};
      send(guardian.get(), &relay, sizeof relay, MSG_NOSIGNAL | MSG_DONTWAIT);
    }
    if (fds[1].revents == 0) continue;
    int status = 0;
    const ssize_t size = recv(guardian.get(), &status, sizeof status, 0);
    if (size == sizeof status) return status;
    if (size == 0 || errno != ECONNRESET) return std::nullopt;  // reset: a relay was left unread
  }
}

}  // namespace

int run(Invocation& call) {
  Command command{.arguments = call.take_command(),
                  .pid_variables = {"LISTEN_PID", "WATCHDOG_PID"}};
  Claim claim(call, "How long the hold outlasts the last renewal (30s)");
  Millis grace = default_grace;
  call.options().duration("--grace", grace, "From TERM to KILL if the lock is being lost (5s)");
  const std::string usage =
      "the command goes after '--': nodelock run NAME [OPTIONS] -- COMMAND [ARGUMENT...]";
  try {
    call.parse();
  } catch (const Failure& failure) {
    if (!command.arguments.empty()) throw;
    throw Failure(failure.code(), format("{} ({})", failure.what(), usage));
  }
  if (command.arguments.empty()) throw Failure(Code::invalid, usage);
  const std::string& program = command.arguments.front();
  claim.complete(std::string_view(program).substr(program.rfind('/') + 1));

  Client& client = call.client();
  const auto outer = ancestors_hold(client, claim.request.name);
  if (outer && (outer->hold.mode != Mode::shared || claim.request.mode != Mode::shared)) {
    throw nesting_conflict(outer->hold);
  }
  Signals signals{SIGTERM, SIGINT, SIGHUP, SIGQUIT, SIGUSR1, SIGUSR2};
  const auto [hold, sent] = outer ? *outer : obtain(claim, client, signals);
  command.variables = {{"NODELOCK_NAME", hold.name},
                       {"NODELOCK_TOKEN", std::to_string(hold.token)}};
  if (!outer) command.variables["NODELOCK_HELD"] = held_with(client.socket(), hold.token);

  std::array<int, 2> ends{-1, -1};
  const bool paired = socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends.data()) == 0;
  Fd to_guardian(ends[0]);
  Fd to_parent(ends[1]);
  const pid_t pid = paired ? fork() : -1;
  if (pid < 0) {
    const std::string why = errno_text(errno);
    if (!outer) claim.give_back(hold);
    call.fail({.message = format("cannot start a process: {}", why)});
    return 126;
  }
  call.leave_stdout();
  if (pid == 0) {
    to_guardian.reset();
    Keeper keeper(client, hold, sent, outer ? Keeper::Role::follow : Keeper::Role::renew);
    const int status = Guardian(call, keeper, to_parent.get(), grace, !outer).supervise(command);
    send(to_parent.get(), &status, sizeof status, MSG_NOSIGNAL);
    _exit(0);
  }
  to_parent.reset();
  client.connection().reset();

  const auto status = attend(signals, to_guardian);
  waitpid(pid, nullptr, 0);
  if (!status) {
    throw Failure(
        Code::lost,
        format(
            "the guardian of hold {} on {} was killed, and the command with it; what the command "
            "started may still run, so the hold is left to its deadline",
            hold.token, hold.name));
  }
  if (WIFSIGNALED(*status)) die_of(WTERMSIG(*status));
  return WEXITSTATUS(*status);
}

}  // namespace nodelock::cli
