// One run of `nodelock`: its common options, its agent, and how results and errors come out.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "protocol/client/client.h"
#include "protocol/program/options.h"

namespace nodelock::cli {

class Invocation {
 public:
  /// Takes the verb out of `arguments`, and notes how errors are to be shown, usage errors too.
  explicit Invocation(std::vector<std::string> arguments);

  const std::optional<std::string>& verb() const { return verb_; }
  /// Starts the list of options, which the verb then adds to.
  void describe(const std::string& program, const std::string& description,
                const std::string& footer);
  Options& options() { return *options_; }

  /// Declares the lock's name as the one positional argument, which parse() then insists on.
  void expect_name(std::string& name);
  void expect_selector(Selector& which);
  void expect_wait(Millis& wait, const std::string& help, const char* names = "-w,--wait");
  /// After the verb's options are declared: removes and returns the command, so that CLI11 never
  /// sees it. It begins after `--`, or at the first word after the name that is no option.
  std::vector<std::string> take_command();
  /// Adds the common options, and parses. Throws Failure, or Printout if the line has only options.
  void parse();

  /// Throws Printout if the line asks for help or the version. By now it is known to be good.
  Client& client();
  bool is_for_fleet() const { return fleet_; }
  bool json() const { return json_; }
  bool quiet() const { return quiet_; }

  /// Prints `text`, unless --quiet.
  void show(std::string_view text) const;
  /// Prints the reply as JSON, or else `text`.
  void show(const Reply& reply, std::string_view text = {}) const;
  /// Reports `error` and returns the exit code. `shown`: its message is on stdout already.
  int fail(const Error& error, bool shown = false) const;
  /// From now on stdout belongs to a command.
  void leave_stdout() { json_ = false; }

 private:
  void declare_common_options();
  std::string socket_path() const;

  std::vector<std::string> arguments_;
  std::optional<std::string> verb_;
  std::optional<Options> options_;
  std::optional<Client> client_;
  bool declared_ = false;
  bool lacks_name_ = false;
  const std::string* name_ = nullptr;

  std::optional<std::string> socket_;
  bool system_ = false;
  bool user_ = false;
  bool fleet_ = false;
  bool json_ = false;
  bool quiet_ = false;
  bool condition_ = false;
  std::optional<int> busy_exit_;
  Millis timeout_ = default_agent_timeout;
};

}  // namespace nodelock::cli
