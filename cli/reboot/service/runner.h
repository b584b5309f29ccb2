// All of the coordinator's waiting: for time, for commands, for orders and for signals. Its holds
// are renewed throughout.
#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "cli/common/signals.h"
#include "cli/reboot/service/driver.h"
#include "cli/reboot/service/locks.h"

namespace nodelock::reboot {

/// How a command ended.
struct Exit {
  std::optional<int>
      code;  ///< empty if it was killed or left running; 126 or 127 if it did not start
  std::optional<int> signal;
  std::string text;    ///< "exited with 3", "timed out after 1m", …
  std::string output;  ///< its last few lines

  bool good() const { return code == 0; }
};

class Runner {
 public:
  /// For a `service`, SIGHUP is a prompt to look again. For any other process it is like SIGTERM.
  Runner(Locks& locks, bool service);

  /// From now on, a new order in `folder` is a prompt.
  void watch_orders(const std::string& folder);
  /// Returns whether there has been a prompt since the last call.
  bool take_prompt() { return std::exchange(prompted_, false); }
  bool terminating() const { return terminating_; }
  /// Takes entry of signals, orders and ended commands, and renews what is due.
  void take_events();

  /// Returns false if `stop` said so before `until`.
  bool sleep(BootTime until, const Stop& stop);
  /// For a blocking call to an agent.
  Interruption interruption(Stop stop);

  /// Runs a command in a process group of its own, with its output on stderr. At the timeout, or
  /// when `stop` says so, the group is ended.
  Exit run(std::vector<std::string> arguments, Millis timeout, const Stop& stop);
  Exit shell(const std::string& line, Millis timeout, const Stop& stop) {
    return run({"/bin/sh", "-c", line}, timeout, stop);
  }
  /// Like shell(), but the command is never stopped, and it outlives this process.
  Exit shell_for_good(const std::string& line, Millis timeout);

  std::map<std::string, std::string> variables;  ///< for every command

 private:
  pid_t start(std::vector<std::string> arguments, int input, int output, bool outlives);
  Exit await(pid_t pid, Millis timeout, const Stop& stop);
  void copy_output();

  Locks& locks_;
  bool service_;
  cli::Signals signals_;
  Fd orders_;
  Fd output_;
  Fd any_;  ///< readable when one of those three is
  std::string last_output_;
  std::map<pid_t, int> ended_;
  bool prompted_ = false;
  bool terminating_ = false;
};

}  // namespace nodelock::reboot
