// All of the coordinator's waiting: for time, for commands, for orders and for signals. Its holds
// are renewed throughout.
#pragma once

#include <functional>
#include <list>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "cli/common/keeper.h"
#include "cli/common/signals.h"

namespace nodelock::reboot {

/// How a command ended.
struct Exit {
  std::optional<int>
      code;  ///< empty if it was killed or left running; 126 or 127 if it did not start
  bool timed_out = false;
  std::string text;  ///< "exited with 3", "timed out after 1m", …

  bool good() const { return code == 0; }
};

class Runner {
 public:
  /// Says whether to stop waiting. It is asked after anything has happened, and every second.
  using Stop = std::function<bool()>;

  Runner();

  /// From now on, a change of the request or the pause in `folder` ends a wait too.
  void watch_orders(const std::string& folder);
  /// Whether they have changed since the last call.
  bool take_new_orders() { return std::exchange(new_orders_, false); }
  bool terminating() const { return terminating_; }

  /// Returns false if `stop` said so before `until`.
  bool sleep(BootTime until, const Stop& stop);
  /// For a blocking call to an agent, on a client that has no keeper yet.
  Interruption interruption(Stop stop);

  /// Runs a command in a process group of its own, with its output on stderr. At the timeout, or
  /// when `stop` says so, the group is ended; unless `sacred`, when it is left to run.
  Exit run(std::vector<std::string> arguments, Millis timeout, const Stop& stop,
           bool sacred = false);
  Exit shell(const std::string& line, Millis timeout, const Stop& stop, bool sacred = false) {
    return run({"/bin/sh", "-c", line}, timeout, stop, sacred);
  }

  std::list<cli::Keeper> keepers;
  std::map<std::string, std::string> variables;  ///< for every command

 private:
  void take_events();

  cli::Signals signals_;
  Fd orders_;
  Fd either_;  ///< readable when one of those two is
  std::map<pid_t, int> ended_;
  bool new_orders_ = false;
  bool terminating_ = false;
};

}  // namespace nodelock::reboot
