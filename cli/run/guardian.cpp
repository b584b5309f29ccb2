#include "cli/run/guardian.h"

#include <sys/prctl.h>
#include <sys/wait.h>

#include <cerrno>
#include <cstring>

#include "protocol/base/limits.h"
#include "protocol/base/text.h"
#include "protocol/program/log.h"

namespace nodelock::cli {
namespace {

/// `nodelock` waits this long for what the command has left. A daemon has left the session by then,
/// and a helper that the command has killed on its way out has ended.
constexpr Micros settling_time = 100ms;
constexpr const char* not_ended = "some of the command's processes could not be ended";

std::string ending_of(int status) {
  if (WIFEXITED(status)) return format("exit {}", WEXITSTATUS(status));
  const char* name = sigabbrev_np(WTERMSIG(status));
  return name != nullptr ? format("signal {} (SIG{})", WTERMSIG(status), name)
                         : format("signal {}", WTERMSIG(status));
}

}  // namespace

Guardian::Guardian(Invocation& call, HeldLocks& locks, Caller caller, const RunTerms& terms)
    : call_(call),
      locks_(locks),
      caller_(caller),
      terms_(terms),
      schedule_(locks.shortest_ttl(), terms.grace, locks.seen().deadline),
      job_(terms.work),
      started_(boot_now()) {
  prctl(PR_SET_CHILD_SUBREAPER, 1);
  prctl(PR_SET_NAME, guardian_name);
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
  const std::string& program = command.arguments.front();
  if (const int error = job_.start(command)) {
    log(Priority::error, format("cannot run '{}': {}", program, why_not_run(program, error)));
    return finish(W_EXITCODE(error == ENOENT ? 127 : 126, 0));
  }

  const StopSchedule::Ending ending = watch_job();
  if (ending == StopSchedule::Ending::stuck) {
    return lose(troubled_ != nullptr ? *troubled_ : locks_.weakest(),
                schedule_.has_lost() ? trouble_ : "the command or nodelock was killed", not_ended);
  }
  const int status = *job_.status();
  if (status == W_EXITCODE(127, 0) && has_crlf(program))
    log(Priority::error, format("'{}': {}", program, why_not_run(program, ENOENT)));
  if (ending == StopSchedule::Ending::finished) return finish(status);
  // A hold with --on-expiry halt is left to expire, so that it halts the lock.
  for (HeldLock& lock : locks_) {
    if (lock.renewer.lost() || terms_.halts_on_failure || lock.hold().on_expiry != OnExpiry::halt)
      locks_.release(lock, release_after(status));
  }
  return lose(*troubled_, trouble_, "the command was stopped");
}

StopSchedule::Ending Guardian::watch_job() {
  for (;;) {
    const StopSchedule::Instruction instruction = schedule_.advance(boot_now());
    if (schedule_.has_lost() && troubled_ == nullptr) {
      troubled_ = &locks_.weakest();
      const HoldRenewer& renewer = troubled_->renewer;
      trouble_ = renewer.lost() ? renewer.lost()->message
                                : format("it could not be renewed: {}", renewer.trouble());
    }
    if (instruction.ending) return *instruction.ending;
    if (instruction.signal != StopSchedule::Signal::none) job_.signal_all(instruction.signal);
    pause(instruction.only_leftovers ? std::min(instruction.wake_at, attend_to_leftovers())
                                     : instruction.wake_at);
  }
}

/// Lets `nodelock` return, once the agent has confirmed that the holds have outlasted the command.
/// Returns when to look at the leftovers again.
BootTime Guardian::attend_to_leftovers() {
  const BootTime now = boot_now();
  if (!leftovers_since_) leftovers_since_ = now;
  const Micros age = now - *leftovers_since_;
  if (caller_.pid() != 0 && age >= settling_time) {
    if (!confirming_since_) {
      confirming_since_ = now;
      locks_.ask_again(now);
    } else if (locks_.known_as_of() >= confirming_since_ ||
               now - *confirming_since_ >= call_.client().timeout()) {
      const int status =
          schedule_.has_lost() ? lose(*troubled_, trouble_, not_ended) : *job_.status();
      give_up_inherited_descriptors();
      caller_.report({Report::Kind::stays_on, status});
    }
  }
  return now + std::clamp<Micros>(age / 4, 2ms, 1s);
}

/// Even if this process and the keeper are both stopped, the kernel continues it just after `time`.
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
  std::vector<pollfd> fds{{job_.descriptor(), POLLIN, 0}, {caller_.descriptor(), POLLIN, 0}};
  locks_.add_descriptors(fds);
  poll_until(fds, until);
  const bool was_running = !job_.status();
  if (fds[0].revents != 0 || !was_running) look_at_job();
  if (fds[1].revents != 0) {
    if (const auto relay = caller_.receive()) {
      job_.relay(relay->signal, relay->reached_group);
    } else {
      schedule_.handle(StopSchedule::ParentDied{}, boot_now());
    }
  }
  if (!was_running || !job_.status()) locks_.step();
  schedule_.handle(locks_.seen(), boot_now());
}

void Guardian::look_at_job() {
  job_.reap(caller_.pid());
  if (!job_.status()) return;
  const int status = *job_.status();
  schedule_.handle(StopSchedule::CommandEnded{WIFSIGNALED(status) ? WTERMSIG(status) : 0},
                   boot_now());
  if (!job_.has_work()) {
    job_.reap(caller_.pid());  // the last of the work may have failed just now
    schedule_.handle(StopSchedule::WorkEnded{}, boot_now());
  }
  if (!job_.has_processes()) schedule_.handle(StopSchedule::NoneLeft{}, boot_now());
}

Release Guardian::release_after(int status) const {
  std::string ending = ending_of(status);
  if (status == 0 && schedule_.was_cut_short()) ending = "stopped";
  if (status == 0 && job_.later_failure())
    ending = format("background work ended with {}", ending_of(*job_.later_failure()));
  Release request{.reason = format("{} after {}", ending, format_duration(boot_now() - started_))};
  if (troubled_ != nullptr && !troubled_->renewer.lost())
    request.reason += format(", because {}", shortened(trouble_, limits::reason_bytes / 2));

  const bool succeeded = status == 0 && !schedule_.was_cut_short() && !job_.later_failure();
  if (!succeeded && terms_.halts_on_failure) {
    request.halt = true;
  } else {
    request.keep_delay = true;
  }
  if (succeeded && terms_.cooldown) {
    request.cooldown = terms_.cooldown;
    request.reason += ", then a cooldown";
  }
  return request;
}

/// For work that ended while the holds were, as far as is known, live.
int Guardian::finish(int status) {
  std::optional<int> loss;
  for (HeldLock& lock : locks_) {
    const auto refusal = locks_.release(lock, release_after(status));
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
