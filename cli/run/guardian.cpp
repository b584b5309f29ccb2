#include "cli/run/guardian.h"

#include <fcntl.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>

#include <cerrno>
#include <cstring>
#include <filesystem>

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

Guardian::Guardian(Invocation& call, HeldLocks& locks, int parent, const RunTerms& terms)
    : call_(call),
      locks_(locks),
      terms_(terms),
      schedule_(locks.shortest_ttl(), terms.grace, locks.seen().deadline, terms.background),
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

int Guardian::run(const Command& command) {
  schedule_.handle(locks_.seen(), boot_now());
  if (!schedule_.has_time(boot_now())) {
    locks_.give_back();
    return lose(locks_.weakest(), "too little of its time was left", "the command was not started");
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
    return lose(troubled_ != nullptr ? *troubled_ : locks_.weakest(),
                schedule_.has_lost() ? trouble_ : "the command or nodelock was killed",
                "some of the command's processes could not be ended");
  }
  if (status_ == W_EXITCODE(127, 0) && has_crlf(program))
    log(Priority::error, format("'{}': {}", program, why_not_run(program, ENOENT)));
  if (ending == StopSchedule::Ending::finished) return finish(*status_);
  // A hold with --on-expiry halt is left to expire, so that it halts the lock.
  for (HeldLock& lock : locks_) {
    if (lock.renewer.lost() || terms_.halts_on_failure || lock.hold().on_expiry != OnExpiry::halt)
      lock.release(release_after(*status_));
  }
  return lose(*troubled_, trouble_, "the command was stopped");
}

StopSchedule::Ending Guardian::watch_command() {
  for (;;) {
    const StopSchedule::Instruction instruction = schedule_.advance(boot_now());
    if (schedule_.has_lost() && troubled_ == nullptr) {
      troubled_ = &locks_.weakest();
      const HoldRenewer& renewer = troubled_->renewer;
      trouble_ = renewer.lost() ? renewer.lost()->message
                                : format("it could not be renewed: {}", renewer.trouble());
    }
    if (instruction.only_leftovers && has_parent_) leave_the_caller();
    if (instruction.ending) return *instruction.ending;
    if (instruction.signal != StopSchedule::Signal::none) signal_all(instruction.signal);
    pause(instruction.wake_at);
  }
}

void Guardian::report(Report report) {
  if (std::exchange(has_parent_, false)) send(parent_socket_, &report, sizeof report, MSG_NOSIGNAL);
}

/// Lets `nodelock` return. It also gives up the inherited descriptors, since the caller may be
/// reading a pipe to its end.
void Guardian::leave_the_caller() {
  const Fd nothing(open("/dev/null", O_RDWR | O_CLOEXEC));
  std::error_code unreadable;
  for (const auto& entry : std::filesystem::directory_iterator("/proc/self/fd", unreadable)) {
    const auto fd = static_cast<int>(parse_number(entry.path().filename().string()).value_or(-1));
    if (fcntl(fd, F_GETFD) == 0) dup2(nothing.get(), fd);
  }
  report({*status_, true});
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
  until = std::min(until, locks_.wake_at());
  continue_by(until);
  std::vector<pollfd> fds{{child_signals_.fd(), POLLIN, 0},
                          {has_parent_ ? parent_socket_ : -1, POLLIN, 0}};
  locks_.add_descriptors(fds);
  poll_until(fds, until);
  const bool was_running = !status_;
  if (fds[0].revents != 0) reap();
  if (fds[1].revents != 0) relay_signals();
  if (!was_running || !status_) locks_.step();
  schedule_.handle(locks_.seen(), boot_now());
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

Release Guardian::release_after(int status) const {
  Release request{
      .reason = format("{} after {}", ending_of(status), format_duration(boot_now() - started_))};
  const bool succeeded = status == 0 && !schedule_.was_cut_short();
  if (!succeeded && terms_.halts_on_failure) request.halt = true;
  if (!terms_.old_agent && !request.halt) request.keep_delay = true;
  if (succeeded && terms_.cooldown) {
    request.cooldown = terms_.cooldown;
    request.reason += ", then a cooldown";
  }
  return request;
}

/// For a command that ended while the holds were, as far as is known, live.
int Guardian::finish(int status) {
  std::optional<int> loss;
  for (HeldLock& lock : locks_) {
    const auto refusal = lock.release(release_after(status));
    if (!refusal) continue;
    // The lock counts as lost, unless the hold expired only while the release waited for the agent.
    if (refusal->code == Code::not_held &&
        (refusal->cause == EventKind::revoked || boot_now() < lock.renewer.deadline())) {
      loss = lose(lock, refusal->message, "the command ended at about that time");
    } else {
      log(Priority::warning,
          format("warning: could not release hold {} on {}, which ends at its deadline: {}",
                 lock.hold().token, lock.hold().name, refusal->message));
    }
  }
  return loss.value_or(status);
}

int Guardian::lose(const HeldLock& lock, const std::string& why, std::string_view outcome) {
  const int code =
      call_.fail({.code = Code::lost,
                  .message = format("lost the lock {}: {}; {}", lock.hold().name, why, outcome)});
  return W_EXITCODE(code, 0);
}

}  // namespace nodelock::cli
