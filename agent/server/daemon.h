// What the two agents' main() have in common: flags, signals, and being a systemd service.
#pragma once

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "agent/core/rules.h"
#include "agent/server/backend.h"
#include "agent/server/listener.h"
#include "agent/server/loop.h"
#include "protocol/program/options.h"

namespace nodelock::agent {

struct Settings {
  std::optional<std::string> socket;

  mode_t socket_mode = 0660;
  std::size_t max_connections = limits::default_max_connections;
  std::size_t buffered_bytes = limits::buffered_bytes;
  Token first_token = 1;
  core::Rules rules;

  void declare(Options& options);
  /// After the command line: reads the config file, and checks the values against each other.
  void finish(Options& options, const std::string& usual_config);

 private:
  std::optional<Millis> default_ttl_;
};

/// Raises the limit on open files as far as it goes, and returns how many descriptors there are for
/// each of two uses: connections, and whatever the backend has to keep open.
std::size_t descriptor_share();

/// Serves until SIGTERM or SIGINT.
void serve(Loop& loop, Listener& listener, Backend& backend, const Settings& settings);

/// Runs `body` with the program's arguments, and turns what it throws into a log line and an exit
/// code.
int run_daemon(int argc, char** argv, const std::function<void(std::vector<std::string>)>& body);

}  // namespace nodelock::agent
