// The process between `nodelock run` and its command. It carries out what a StopSchedule decides.
//
// It renews the hold, and as a subreaper it keeps every descendant within reach. It lives in a
// session of its own, so neither Ctrl-Z nor a signal to the caller's group touches it, and it
// outlives `nodelock` for as long as the command's work goes on.
#pragma once

#include <optional>

#include "cli/common/invocation.h"
#include "cli/run/caller.h"
#include "cli/run/held_locks.h"
#include "cli/run/job.h"

namespace nodelock::cli {

/// What is to become of the hold.
struct RunTerms {
  Millis grace = 5s;
  std::optional<Millis> cooldown;
  bool halts_on_failure = false;
  Leftovers work = Leftovers::in_its_session;
};

class Guardian {
 public:
  /// Call this in a fresh child, in which every signal is blocked.
  Guardian(Invocation& call, HeldLocks& locks, Caller caller, const RunTerms& terms);

  /// Runs `command` and its work to their end, and reports to the caller.
  void supervise(const Command& command) { caller_.report({.status = run(command)}); }

 private:
  int run(const Command& command);
  StopSchedule::Ending watch_job();
  BootTime attend_to_leftovers();
  void continue_by(BootTime time) const;
  void pause(BootTime until);
  void look_at_job();
  Release release_after(int status) const;
  int finish(int status);
  int lose(const HeldLock& lock, const std::string& why, std::string_view outcome);

  Invocation& call_;
  HeldLocks& locks_;
  Caller caller_;
  RunTerms terms_;
  StopSchedule schedule_;
  Job job_;
  timer_t waker_{};
  BootTime started_;
  std::optional<BootTime> leftovers_since_;
  std::optional<BootTime> confirming_since_;
  // The hold for which the command was told to stop, and what was wrong with it.
  const HeldLock* troubled_ = nullptr;
  std::string trouble_;
};

}  // namespace nodelock::cli
