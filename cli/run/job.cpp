#include "cli/run/job.h"

#include <sys/prctl.h>
#include <sys/wait.h>

namespace nodelock::cli {

int Job::start(const Command& command) {
  command_ = spawn(command, [] { prctl(PR_SET_PDEATHSIG, SIGKILL); });
  // Only now, so that the command stays in the caller's group and keeps the terminal.
  setsid();
  return command_ < 0 ? -command_ : 0;
}

/// A command that has made a session of its own has given that session its pid.
bool Job::is_work(pid_t session) const {
  if (work_ != Leftovers::in_its_session) return work_ == Leftovers::all;
  return session == callers_session_ || session == command_;
}

void Job::reap(pid_t caller) {
  child_signals_.take();
  for (;;) {
    // The first call only looks, since a process has no session once it has been collected.
    siginfo_t child{};
    has_processes_ =
        waitid(P_ALL, 0, &child, WEXITED | WSTOPPED | WCONTINUED | WNOHANG | WNOWAIT) == 0;
    if (child.si_pid == 0) return;
    const pid_t session = getsid(child.si_pid);
    int status = 0;
    if (waitpid(child.si_pid, &status, WNOHANG | WUNTRACED | WCONTINUED) <= 0) continue;

    const bool has_failed = status != 0 && (WIFEXITED(status) || WIFSIGNALED(status));
    // Once the command has ended, another process may get its pid.
    if (!status_ && child.si_pid == command_) {
      on_command(status, caller);
    } else if (status_ && caller == 0 && has_failed && is_work(session) && !later_failure_) {
      later_failure_ = status;
    }
  }
}

void Job::on_command(int status, pid_t caller) {
  if (WIFSTOPPED(status)) {
    const int signal = WSTOPSIG(status);
    stopped_caller_ = caller != 0 && (signal == SIGTSTP || signal == SIGTTIN || signal == SIGTTOU);
    if (stopped_caller_) kill(caller, signal);
    return;
  }
  if (std::exchange(stopped_caller_, false) && caller != 0) kill(caller, SIGCONT);
  if (!WIFCONTINUED(status)) status_ = status;
}

bool Job::has_work() {
  if (!has_processes_ || work_ != Leftovers::in_its_session)
    return has_processes_ && work_ == Leftovers::all;
  const auto works = [&](const ProcessInfo& info) { return !info.ended && is_work(info.session); };
  if (const auto info = worker_ ? process_info(worker_->pid) : std::nullopt;
      info && info->start_ticks == worker_->info.start_ticks && works(*info)) {
    return true;
  }
  // One look at /proc can miss a process whose parent exits meanwhile.
  for (int look = 0; look < 2; ++look) {
    const auto all = descendants();
    if (all.empty()) return true;  // there are processes, but /proc does not show them
    for (const Descendant& each : all) {
      if (!works(each.info)) continue;
      worker_ = each;
      return true;
    }
  }
  return false;
}

void Job::relay(int signal, bool reached_group) const {
  if (!status_ && (!reached_group || getpgid(command_) != callers_group_)) kill(command_, signal);
}

void Job::signal_all(StopSchedule::Signal which) const {
  std::vector<pid_t> pids;
  if (!status_) pids.push_back(command_);
  for (const auto& [pid, info] : descendants()) {
    const bool is_spared = which == StopSchedule::Signal::kill_but_guardians &&
                           (info.name == guardian_name || info.name == keeper_name);
    if (!is_spared && (status_ || pid != command_)) pids.push_back(pid);
  }
  for (const pid_t pid : pids) kill(pid, which == StopSchedule::Signal::term ? SIGTERM : SIGKILL);
  for (const pid_t pid : pids) kill(pid, SIGCONT);
}

}  // namespace nodelock::cli
