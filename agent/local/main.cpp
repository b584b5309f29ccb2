// nodelockd
#include "agent/local/linux_host.h"
#include "agent/local/local_backend.h"
#include "agent/server/daemon.h"
#include "protocol/os/system.h"

namespace nodelock::local {
namespace {

constexpr const char* footer = R"(Examples:
  nodelockd --user
  nodelockd --socket /tmp/a.sock --db /tmp/a.db --policy 'reboot max-hold=12h exclusive=admin'

Each option is also a key of the config file, /etc/nodelock/agent.conf. See nodelockd(8).

Exit codes:
  0 stopped by a signal   64 bad usage   65 another agent has the socket or the database
  74 the store failed     77 denied      78 bad config file)";

std::string xdg_folder(const char* variable, const char* below_home) {
  if (const auto folder = environment(variable)) return *folder + "/nodelock";
  if (const auto home = environment("HOME")) return *home + below_home + "/nodelock";
  throw Failure(Code::invalid, std::string("--user needs HOME or ") + variable);
}

/// A bare number is in MiB, like --reserve-mb.
std::size_t parse_size(const std::string& text) {
  const std::size_t digits = std::min(text.find_first_not_of("0123456789"), text.size());
  const std::string unit = lower(trim(text.substr(digits)));
  const auto number = parse_number(text.substr(0, digits));
  const std::size_t factor = unit.empty() || is_among(unit, "m mb mib") ? limits::mib
                             : is_among(unit, "g gb gib")               ? limits::kib * limits::mib
                             : is_among(unit, "k kb kib")               ? limits::kib
                                                                        : 0;
  if (!number || factor == 0)
    throw Failure(Code::invalid, format("'{}' is not a size such as 256M or 2G", text));
  constexpr std::size_t most = limits::mib * limits::mib;
  if (static_cast<std::size_t>(*number) > most / factor ||
      *number * factor < limits::least_max_memory) {
    throw Failure(Code::invalid,
                  format("'{}' is not from 64M to 1024G; a bare number is in MiB", text));
  }
  return *number * factor;
}

/// Divides the memory between the connections' buffers and the locks.
void share_out(std::size_t memory, agent::Settings& settings) {
  // The program, SQLite's cache, the history's index, the events for watchers, and one turn.
  constexpr std::size_t fixed = 28 * limits::mib;
  // A connection, with one request of the largest kind that waits for its decision.
  constexpr std::size_t per_connection = 4 * limits::kib;
  settings.max_connections = std::min(settings.max_connections, memory / 8 / per_connection);
  settings.buffered_bytes = std::min(limits::buffered_bytes, memory / 8);
  settings.rules.max_bytes =
      memory - fixed - settings.max_connections * per_connection - settings.buffered_bytes * 3 / 2;
}

void run(std::vector<std::string> arguments) {
  agent::Settings settings;
  LocalSettings local;
  std::optional<std::string> database;
  bool user = false;
  std::size_t max_memory = limits::default_max_memory;

  Options options("nodelockd",
                  "Holds this node's locks, each with a deadline, behind a Unix socket.", footer);
  settings.declare(options);
  options.value("--db", "PATH", "The database (/var/lib/nodelock/locks.db)",
                [&](const std::string& path) {
                  if (path.empty()) throw Failure(Code::invalid, "the path is empty");
                  database = path;
                });
  options.flag("--user", user, "Use the XDG runtime, state and config folders");
  options.number("--max-holds", settings.rules.max_holds, "The most holds at once (1000000)", 1,
                 INT32_MAX);
  options.value("--max-memory", "SIZE", "The most memory to use, such as 256M (1G)",
                [&](const std::string& text) { max_memory = parse_size(text); });
  options.number("--max-history", local.store.max_history, "The most events in history (100000)", 0,
                 INT32_MAX);
  options.number("--reserve-mb", local.store.reserve_mb,
                 "Disk space to claim in advance, in MiB (22)", 0, 1024);
  options.end_config_keys();
  options.parse(std::move(arguments));
  settings.finish(options, user ? xdg_folder("XDG_CONFIG_HOME", "/.config") + "/agent.conf"
                                : "/etc/nodelock/agent.conf");
  if (!settings.socket) settings.socket = user ? user_socket() : system_socket;
  if (!database)
    database =
        (user ? xdg_folder("XDG_STATE_HOME", "/.local/state") : "/var/lib/nodelock") + "/locks.db";
  share_out(max_memory, settings);
  local.store.path = *database;
  local.store.first_token = settings.first_token;
  local.max_processes = std::min(local.max_processes, agent::descriptor_share());

  agent::Loop loop;
  agent::Listener listener(*settings.socket, settings.socket_mode);
  LinuxHost host(loop);
  LocalBackend backend(settings.rules, local, host, log);
  agent::serve(loop, listener, backend, settings);
  backend.shut_down();
}

}  // namespace
}  // namespace nodelock::local

int main(int argc, char** argv) {
  return nodelock::agent::run_daemon(argc, argv, nodelock::local::run);
}
