#pragma once

#include <sys/types.h>

#include <functional>
#include <map>
#include <string>
#include <vector>

namespace nodelock::cli {

struct Command {
  std::vector<std::string> arguments;            ///< the first is looked up in $PATH
  std::map<std::string, std::string> variables;  ///< set on top of this process's environment
  /// Variables that, if this process has them, are to name the command's own pid.
  std::vector<std::string> pid_variables;
};

/// Starts `command` with the signal handling that this program was given, and with its descriptors
/// but none that it opened. `prepare` runs in the child, after vfork(). Returns the pid, or -errno.
pid_t spawn(const Command& command, const std::function<void()>& prepare);

/// Returns whether `program` is a script whose first line ends in a carriage return.
bool has_crlf(const std::string& program);
/// Returns whether `program` is a script whose interpreter cannot be run.
bool lacks_interpreter(const std::string& program);
/// Explains the errno of a spawn() that failed. ENOENT may be about a script's interpreter.
std::string why_not_run(const std::string& program, int error);

}  // namespace nodelock::cli
