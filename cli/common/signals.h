#pragma once

#include <sys/signalfd.h>

#include <csignal>
#include <initializer_list>
#include <optional>

#include "protocol/os/fd.h"

namespace nodelock::cli {

/// Blocks some signals, for good, and hands them over through a descriptor.
class Signals {
 public:
  explicit Signals(std::initializer_list<int> numbers);

  int fd() const { return fd_.get(); }
  std::optional<signalfd_siginfo> take();
  /// The next one that the caller of this program had not chosen to ignore, as nohup does.
  std::optional<int> take_unless_ignored();

 private:
  Fd fd_;
};

/// Call first in main(). Notes the caller's signal handling, then makes a closed pipe an error
/// instead of a death, and children waitable.
void take_over_signals();
/// In a child that is about to exec: puts the caller's signal handling back. Safe after vfork().
void give_back_signals();

/// Ends this process by `signal`, without a core dump.
[[noreturn]] void die_of(int signal);

}  // namespace nodelock::cli
