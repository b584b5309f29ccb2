#include "cli/run/guardian.h"

#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>

#include <array>
#include <cerrno>
#include <cstring>

#include "cli/common/descendants.h"
#include "protocol/base/text.h"
#include "protocol/os/system.h"
#include "protocol/program/log.h"

namespace nodelock::cli {
namespace {

/// Not "nodelock", so that `pkill nodelock` leaves someone to clean up.
constexpr const char* process_name = "lock-guardian";

bool is_job_control(int signal) {
  return signal == SIGTSTP || signal == SIGTTIN || signal == SIGTTOU;
}

std::string ending_of(int status) {
  if (WIFEXITED(status)) return format("exit {}", WEXITSTATUS(status));
  const char* name = sigabbrev_np(WTERMSIG(status));
  return name != nullptr ? format("signal {} (SIG{})", WTERMSIG(status), name)
                         : format("signal {}", WTERMSIG(status));
}

}  // namespace

Guardian::Guardian(Invocation& call, HoldRenewer& renewer, int parent, const RunTerms& terms)
    : call_(call),
      renewer_(renewer),
      terms_(terms),
      schedule_(renewer.hold().ttl, terms.grace, renewer.deadline()),
      parent_socket_(parent),
      parent_pid_(getppid()),
      callers_group_(getpgrp()),
      child_signals_{SIGCHLD},
      started_(boot_now()) {
  sigset_t all;
  sigfillset(&all);
  sigprocmask(SIG_SETMASK, &all, nullptr);
  prctl(PR_SET_CHILD_SUBREAPER, 1);
  prctl(PR_SET_NAME, process_name);
  sigevent go_on{.sigev_signo = SIGCONT, .sigev_notify = SIGEV_SIGNAL};
  timer_create(CLOCK_BOOTTIME, &go_on, &waker_);
}

int Guardian::supervise(const Command& command) {
  look_at_hold();
  if (!schedule_.has_time(boot_now())) {
    release(std::nullopt);
    return lose("too little of its time was left", "the command was not started");
  }
  continue_by(started_ + (schedule_.stop_time() - started_) / 2);  // in time to renew
  command_ = spawn(command, [] { prctl(PR_SET_PDEATHSIG, SIGKILL); });
  // Only now, so that the command stays in the caller's group and keeps the terminal.
  setsid();
  const std::string& program = command.arguments.front();
  if (command_ < 0) {
    log(Priority::error, format("cannot run '{}': {}", program, why_not_run(program, -command_)));
    return finish(W_EXITCODE(command_ == -ENOENT ? 127 : 126, 0));
  }

  const StopSchedule::Ending ending = watch_command();
  if (ending == StopSchedule::Ending::stuck) {
    return lose(schedule_.has_lost() ? trouble_ : "the command or nodelock was killed",
                "some of the command's processes could not be ended");
  }
  if (status_ == W_EXITCODE(127, 0) && has_crlf(program))
    log(Priority::error, format("'{}': {}", program, why_not_run(program, ENOENT)));
  if (ending == StopSchedule::Ending::finished) return finish(*status_);
  // A hold with --on-expiry halt is left to expire, so that it halts the lock.
  if (renewer_.lost() || terms_.halts_on_failure || renewer_.hold().on_expiry != OnExpiry::halt)
    release(status_);
  return lose(trouble_, "the command was stopped");
}

StopSchedule::Ending Guardian::watch_command() {
  for (;;) {
    const StopSchedule::Instruction instruction = schedule_.advance(boot_now());
    if (schedule_.has_lost() && trouble_.empty()) {
      trouble_ = renewer_.lost() ? renewer_.lost()->message
                                 : format("it could not be renewed: {}", renewer_.trouble());
    }
    if (instruction.ending) return *instruction.ending;
    if (instruction.signal != StopSchedule::Signal::none) signal_all(instruction.signal);
    pause(instruction.wake_at);
  }
}

void Guardian::look_at_hold() {
  const auto& word = renewer_.lost();
  HoldState hold_state = HoldState::held;
  if (word && word->forced != false)
    hold_state = word->cause == EventKind::expired ? HoldState::expired : HoldState::forced;
  schedule_.handle(StopSchedule::HoldSeen{hold_state, renewer_.deadline()}, boot_now());
}

/// Even if this process and its parent are both stopped, the kernel continues it just after `time`.
/// A guardian that runs sets the timer again before it fires.
void Guardian::continue_by(BootTime time) const {
  time = std::max(time, boot_now()) + 5ms;
  const auto nanoseconds = std::chrono::nanoseconds(time.time_since_epoch()).count();
  const itimerspec at{.it_value = {nanoseconds / 1'000'000'000, nanoseconds % 1'000'000'000}};
  timer_settime(waker_, TIMER_ABSTIME, &at, nullptr);
}

/// Waits for the next event, and passes it to the schedule.
void Guardian::pause(BootTime until) {
  until = std::min(until, renewer_.wake_at());
  continue_by(until);
  std::array<pollfd, 3> fds{{{child_signals_.fd(), POLLIN, 0},
                             {has_parent_ ? parent_socket_ : -1, POLLIN, 0},
                             renewer_.descriptor()}};
  poll_until(fds, until);
  const bool was_running = !status_;
  if (fds[0].revents != 0) reap();
  if (fds[1].revents != 0) relay_signals();
  if (!was_running || !status_) renewer_.step();
  look_at_hold();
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
    if (WIFCONTINUED(status)) continue;
    status_ = status;
    schedule_.handle(StopSchedule::CommandEnded{WIFSIGNALED(status) ? WTERMSIG(status) : 0},
                     boot_now());
  }
  if (pid != 0) schedule_.handle(StopSchedule::NoneLeft{}, boot_now());
}

void Guardian::relay_signals() {
  Relay relay;
  if (recv(parent_socket_, &relay, sizeof relay, 0) != sizeof relay) {
    has_parent_ = false;
    schedule_.handle(StopSchedule::ParentDied{}, boot_now());
  } else if (!status_ && (!relay.reached_group || getpgid(command_) != callers_group_)) {
    kill(command_, relay.signal);
  }
}

void Guardian::signal_all(StopSchedule::Signal which) const {
  std::vector<pid_t> pids;
  if (!status_) pids.push_back(command_);
  for (const auto& [pid, name] : descendants()) {
    if (pid != command_ &&
        !(which == StopSchedule::Signal::kill_but_guardians && name == process_name))
      pids.push_back(pid);
  }
  for (const pid_t pid : pids) kill(pid, which == StopSchedule::Signal::term ? SIGTERM : SIGKILL);
  for (const pid_t pid : pids) kill(pid, SIGCONT);
}

/// `status` is the command's, if it was started.
std::optional<Error> Guardian::release(std::optional<int> status) {
  if (!terms_.owns_hold) return std::nullopt;
  Release request{.name = renewer_.hold().name, .which = {.token = renewer_.hold().token}};
  const bool succeeded = status == 0 && !schedule_.has_lost();
  if (status)
    request.reason =
        format("{} after {}", ending_of(*status), format_duration(boot_now() - started_));
  if (status && !succeeded && terms_.halts_on_failure) request.halt = true;
  if (!terms_.old_agent && !request.halt) request.keep_delay = true;
  if (succeeded && terms_.cooldown) {
    request.cooldown = terms_.cooldown;
    request.reason += ", then a cooldown";
  }

  Client& client = call_.client();
  client.set_timeout(
      std::min(client.timeout(), std::max(to_millis(renewer_.deadline() - boot_now()), 50ms)));
  try {
    return client.release(request).error;
  } catch (const Failure& failure) {
    return failure.error();
  }
}

/// For a command that ended while the hold was, as far as is known, live.
int Guardian::finish(int status) {
  const auto refusal = release(status);
  if (!refusal) return status;
  // The lock counts as lost, unless the hold expired only while the release waited for the agent.
  if (refusal->code == Code::not_held &&
      (refusal->cause == EventKind::revoked || boot_now() < renewer_.deadline()))
    return lose(refusal->message, "the command ended at about that time");
  log(Priority::warning,
      format("warning: could not release hold {} on {}, which ends at its deadline: {}",
             renewer_.hold().token, renewer_.hold().name, refusal->message));
  return status;
}

int Guardian::lose(const std::string& why, std::string_view outcome) {
  const int code = call_.fail(
      {.code = Code::lost,
       .message = format("lost the lock {}: {}; {}", renewer_.hold().name, why, outcome)});
  return W_EXITCODE(code, 0);
}

}  // namespace nodelock::cli
