#include "cli/run/guardian.h"

#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>

#include <array>
#include <cerrno>

#include "cli/run/descendants.h"
#include "protocol/base/text.h"
#include "protocol/os/system.h"
#include "protocol/program/log.h"

namespace nodelock::cli {
namespace {

/// Not "nodelock", so that `pkill nodelock` leaves someone to clean up.
constexpr const char* process_name = "lock-guardian";

constexpr Micros grace_after_kill = 400ms;
/// The guardian of a nested run is killed this much later, so that it can release its own lock.
constexpr Micros nested_respite = 200ms;
constexpr Micros patience_with_unkillable = 5s;

bool is_job_control(int signal) {
  return signal == SIGTSTP || signal == SIGTTIN || signal == SIGTTOU;
}

}  // namespace

Guardian::Guardian(Invocation& call, Keeper& keeper, int parent, Millis grace, bool owns_hold)
    : call_(call),
      keeper_(keeper),
      parent_socket_(parent),
      parent_pid_(getppid()),
      callers_group_(getpgrp()),
      grace_(grace),
      owns_hold_(owns_hold),
      child_signals_{SIGCHLD} {
  sigset_t all;
  sigfillset(&all);
  sigprocmask(SIG_SETMASK, &all, nullptr);
  prctl(PR_SET_CHILD_SUBREAPER, 1);
  prctl(PR_SET_NAME, process_name);
}

BootTime Guardian::kill_time() const {
  return keeper_.deadline() - std::min<Micros>(keeper_.hold().ttl / 10, 1s);
}

BootTime Guardian::stop_time() const {
  return kill_time() - std::min(grace_, keeper_.hold().ttl / 4);
}

int Guardian::supervise(const Command& command) {
  if (keeper_.lost() || boot_now() >= stop_time()) {
    release();
    return lose("too little of its time was left", "the command was not started");
  }
  command_ = spawn(command, [] { prctl(PR_SET_PDEATHSIG, SIGKILL); });
  // Only now, so that the command stays in the caller's group and keeps the terminal.
  setsid();
  if (command_ < 0) {
    const bool missing = command_ == -ENOENT;
    log(Priority::error, format("cannot run '{}': {}", command.arguments.front(),
                                missing ? "command not found" : errno_text(-command_)));
    return finish(W_EXITCODE(missing ? 127 : 126, 0));
  }
  has_children_ = true;

  while (!status_ && has_parent_ && !keeper_.lost() && boot_now() < stop_time()) pause(stop_time());

  // A KILL to the whole group may show as the command's death before the parent's.
  const bool killed =
      !has_parent_ || (status_ && WIFSIGNALED(*status_) && WTERMSIG(*status_) == SIGKILL);
  const bool lost = keeper_.lost() || boot_now() >= (status_ ? keeper_.deadline() : stop_time());
  if (status_ && !killed && !lost) return finish(*status_);

  const auto& word = keeper_.lost();
  const bool lapsing = !word;
  const std::string why =
      word ? word->message : format("it could not be renewed: {}", keeper_.trouble());
  if (!stop_all())
    return lose(lost ? why : "nodelock was killed",
                "some of the command's processes could not be ended");
  if (!lost) return finish(status_.value_or(SIGKILL));
  // A hold that is to halt its lock unless all goes well is left to do that.
  if (!lapsing || keeper_.hold().on_expiry != OnExpiry::halt) release();
  return lose(why, "the command was stopped");
}

/// Waits for something to happen, and deals with it.
void Guardian::pause(BootTime until) {
  std::array<pollfd, 3> fds{{{child_signals_.fd(), POLLIN, 0},
                             {has_parent_ ? parent_socket_ : -1, POLLIN, 0},
                             keeper_.descriptor()}};
  poll_until(fds, std::min(until, keeper_.wake_at()));
  const bool was_running = !status_;
  if (fds[0].revents != 0) reap();
  if (fds[1].revents != 0) relay_signals();
  if (!was_running || !status_) keeper_.step();
}

void Guardian::reap() {
  child_signals_.take();
  int status = 0;
  pid_t pid = 0;
  while ((pid = waitpid(-1, &status, WNOHANG | WUNTRACED | WCONTINUED)) > 0) {
    if (pid != command_) continue;
    // A command that suspends only itself takes `nodelock` along, so that the shell notices.
    if (WIFSTOPPED(status)) {
      stopped_parent_ = has_parent_ && is_job_control(WSTOPSIG(status));
      if (stopped_parent_) kill(parent_pid_, WSTOPSIG(status));
      continue;
    }
    if (std::exchange(stopped_parent_, false) && has_parent_) kill(parent_pid_, SIGCONT);
    if (!WIFCONTINUED(status)) status_ = status;
  }
  has_children_ = pid == 0;
}

void Guardian::relay_signals() {
  Relay relay;
  if (recv(parent_socket_, &relay, sizeof relay, 0) != sizeof relay) {
    has_parent_ = false;
  } else if (!status_ && (!relay.reached_group || getpgid(command_) != callers_group_)) {
    kill(command_, relay.signal);
  }
}

void Guardian::signal_all(int signal, bool spare_guardians) const {
  const auto below = descendants();
  if (!status_) kill(command_, signal);
  for (const auto& [pid, name] : below) {
    if (pid != command_ && !(spare_guardians && name == process_name)) kill(pid, signal);
  }
}

/// TERM, then KILL, until no descendant is left. False if some would not go.
bool Guardian::stop_all() {
  const BootTime start = boot_now();
  const bool hurried = !has_parent_ || status_;
  signal_all(SIGTERM, false);
  signal_all(SIGCONT, false);
  // After an immediate force there is no deadline left to keep, but a moment to clean up is due.
  const bool overtaken = keeper_.deadline() <= start;
  BootTime kill_at =
      start + std::min<Micros>(grace_, hurried || overtaken ? grace_after_kill : grace_);
  while (has_children_) {
    if (!overtaken) {
      const Micros left = keeper_.deadline() - start;
      kill_at = std::min(
          kill_at, keeper_.lost() ? start + left - std::min<Micros>(left / 4, 1s) : kill_time());
    }
    if (!has_parent_) kill_at = std::min(kill_at, boot_now() + grace_after_kill);
    const Micros late = boot_now() - kill_at;
    if (late > patience_with_unkillable && boot_now() > start + patience_with_unkillable)
      return false;
    if (late >= 0s)
      signal_all(SIGKILL, late < std::min<Micros>(nested_respite, keeper_.hold().ttl / 20));
    pause(late >= 0s ? boot_now() + 10ms : kill_at);
  }
  return true;
}

std::optional<Error> Guardian::release() {
  const Millis left = to_millis(keeper_.deadline() - boot_now());
  if (!owns_hold_) return std::nullopt;
  Client& client = call_.client();
  client.set_timeout(std::min(client.timeout(), std::max(left, 50ms)));
  try {
    return client.release({.name = keeper_.hold().name, .which = {.token = keeper_.hold().token}})
        .error;
  } catch (const Failure& failure) {
    return failure.error();
  }
}

/// For a command that ended while the hold was, as far as is known, live.
int Guardian::finish(int status) {
  const auto refusal = release();
  if (!refusal) return status;
  // Unless it was the wait for the agent that used up the time.
  if (refusal->code == Code::not_held &&
      (refusal->cause == EventKind::revoked || boot_now() < keeper_.deadline()))
    return lose(refusal->message, "the command ended at about that time");
  log(Priority::warning,
      format("warning: could not release hold {} on {}, which ends at its deadline: {}",
             keeper_.hold().token, keeper_.hold().name, refusal->message));
  return status;
}

int Guardian::lose(const std::string& why, std::string_view outcome) {
  const int code = call_.fail(
      {.code = Code::lost,
       .message = format("lost the lock {}: {}; {}", keeper_.hold().name, why, outcome)});
  return W_EXITCODE(code, 0);
}

}  // namespace nodelock::cli
