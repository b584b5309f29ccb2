// Getting a hold, as `acquire` and `run` both do.
#pragma once

#include <string>

#include "cli/common/invocation.h"
#include "cli/common/signals.h"
#include "cli/run/held_locks.h"

namespace nodelock::cli {

class Claim {
 public:
  /// Declares the options that the two verbs share.
  Claim(Invocation& call, const std::string& ttl_help, const char* wait_names = "-w,--wait");

  /// After parsing: completes the request, with a unique owner that starts with `label` if it has
  /// none.
  void complete(std::string_view label);

  /// Returns whether -n was given.
  bool at_once() const { return at_once_ || at_once_too_; }

  /// Asks, and waits if told to. If one of `signals` comes, it releases any grant and ends the
  /// process by that signal.
  Reply obtain(Signals& signals);
  /// Renews what is held until `is_done`, or until `until`, or until `fd` is readable. It treats a
  /// signal as obtain() does. Throws Failure(lost) if a hold is lost.
  void keep_held(Signals& signals, BootTime until, int fd, const std::function<bool()>& is_done);
  /// Releases `hold` if this claim created it. Returns whether it is gone.
  bool give_back(const HoldInfo& hold);

  Acquire request;
  /// What a run has got so far. obtain() renews these while it waits, and gives them back on a
  /// signal.
  HeldLocks held;

 private:
  void show_place();
  [[noreturn]] void give_up(int signal);
  void renew_held();

  Invocation& call_;
  bool shared_ = false;
  bool exclusive_ = false;
  bool at_once_ = false;
  bool at_once_too_ = false;  ///< by one of flock's other spellings
  bool own_owner_ = false;
  std::string shown_;
  BootTime next_showing_;
};

}  // namespace nodelock::cli
