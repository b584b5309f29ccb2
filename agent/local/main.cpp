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

void run(std::vector<std::string> arguments) {
  agent::Settings settings;
  LocalSettings local;
  std::optional<std::string> database;
  bool user = false;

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
  local.store.path = *database;
  local.first_token = settings.first_token;
  local.max_processes = std::min(local.max_processes, agent::descriptor_share());

  agent::Loop loop;
  const agent::Listener listener(*settings.socket, settings.socket_mode);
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
