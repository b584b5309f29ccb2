// All of the coordinator's waiting: for time, for commands, for orders and for signals. Its holds
// are renewed throughout, and its row is posted.
#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "cli/common/signals.h"
#include "cli/reboot/driver/agents.h"
#include "cli/reboot/service/health_watch.h"
#include "protocol/client/client.h"

namespace nodelock::reboot {

class Runner {
 public:
  /// For a `service`, SIGHUP is a prompt to look again. For any other process it is like SIGTERM.
  Runner(Agents& agents, bool service);

  /// From now on, a new order in `folder` is a prompt.
  void watch_orders(const std::string& folder);
  /// Returns whether there has been a prompt since the last call.
  bool take_prompt() { return std::exchange(prompted_, false); }
  bool take_hup() { return std::exchange(hup_, false); }
  bool terminating() const { return terminating_; }
  /// Takes note of signals, orders and ended commands, and renews what is due.
  void take_events();

  /// Returns false if `stop` said so before `until`.
  bool sleep(BootTime until, const Stop& stop);
  /// For a blocking call to an agent.
  Interruption interruption(Stop stop);

  // These two run a program with its output on stderr. At the timeout, or when `stop` says so, they
  // end every process that the program has started.

  /// Also ends those processes if the hook fails. `lock` stays open until they have all ended.
  Exit run_hook(const std::string& path, Millis timeout, const Stop& stop, const Fd& lock);
  /// `command` is a copy, since the settings may change meanwhile.
  Exit shell(std::string command, Millis timeout, const Stop& stop);

  /// Starts a command that is never stopped, and that outlives this process. `started` is called
  /// as soon as it runs.
  Exit shell_for_good(const std::string& line, Millis timeout,
                      const std::function<void()>& started);

  std::map<std::string, std::string> variables;  ///< for every command
  HealthWatch health;

 private:
  enum class Leftovers : std::uint8_t { stay_after_success, stay_after_any_exit };

  Exit run(const std::vector<std::string>& arguments, Millis timeout, const Stop& stop,
           Leftovers leftovers, int lock);
  void finish_output();

  Agents& agents_;
  bool service_;
  cli::Signals signals_;
  Fd orders_;
  OutputPipe output_;
  Fd any_;  ///< readable when one of those three is
  std::map<pid_t, int> ended_;
  bool prompted_ = false;
  bool hup_ = false;
  bool terminating_ = false;
};

}  // namespace nodelock::reboot
