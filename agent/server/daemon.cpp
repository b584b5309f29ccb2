#include "agent/server/daemon.h"

#include <sys/resource.h>
#include <sys/signalfd.h>
#include <systemd/sd-daemon.h>

#include <csignal>

#include "agent/server/server.h"
#include "protocol/base/failure.h"
#include "protocol/base/text.h"
#include "protocol/os/system.h"
#include "protocol/program/log.h"

namespace nodelock::agent {
namespace {

constexpr Micros socket_check_period = 20s;

sigset_t stop_signals() {
  sigset_t signals;
  sigemptyset(&signals);
  sigaddset(&signals, SIGTERM);
  sigaddset(&signals, SIGINT);
  return signals;
}

mode_t parse_mode(const std::string& text) {
  if (text.empty() || text.size() > 4 || text.find_first_not_of("01234567") != std::string::npos) {
    throw Failure(Code::invalid, format("'{}' is not an octal mode such as 0660", text));
  }
  return std::stoul(text, nullptr, 8);
}

}  // namespace

void Settings::declare(Options& options) {
  options.value("--socket", "PATH", "Listen here, unless systemd passes a socket",
                [this](const std::string& path) {
                  socket_address(path);
                  socket = path;
                });
  options.value("--socket-mode", "MODE", "The socket's permissions (0660)",
                [this](const std::string& text) { socket_mode = parse_mode(text); });

  options.duration("--default-ttl", default_ttl_, "The TTL when a client names none (1h)",
                   rules.min_ttl);
  options.duration("--max-ttl", rules.max_ttl, "The longest TTL (30d)", rules.min_ttl);
  options.number("--max-connections", max_connections, "The most clients at once (4096)", 1);
  options.number("--first-token", first_token, "Grant no token below this", 1, INT64_MAX / 2);
  options.repeated("--policy", "TEXT",
                   "Narrow one lock: 'NAME max-hold=D max-ttl=D exclusive=admin'",
                   [this](const std::string& text) { rules.add_policy(text); });
}

void Settings::finish(Options& options, const std::string& usual_config) {
  options.apply_config(options.config_path(usual_config), options.config_text(usual_config));
  for (const std::string& warning : options.warnings()) log(Priority::warning, warning);
  if (default_ttl_ > rules.max_ttl) {
    throw options.refusal(
        {"default-ttl", "max-ttl"},
        format("default-ttl is above max-ttl, which is {}", format_duration(rules.max_ttl)));
  }
  rules.default_ttl = default_ttl_.value_or(std::min(rules.default_ttl, rules.max_ttl));
}

std::size_t descriptor_share() {
  constexpr rlim_t for_the_rest = 32;
  rlimit files{};
  getrlimit(RLIMIT_NOFILE, &files);
  files.rlim_cur = files.rlim_max;
  setrlimit(RLIMIT_NOFILE, &files);
  return (std::max(files.rlim_max, for_the_rest + 2) - for_the_rest) / 2;
}

void serve(Loop& loop, Listener& listener, Backend& backend, const Settings& settings) {
  const std::size_t connections = std::min(settings.max_connections, descriptor_share());
  if (connections < settings.max_connections) {
    log(Priority::warning,
        format("the limit on open files allows only {} connections", connections));
  }
  for (const std::string& line : settings.rules.describe_policies()) log(Priority::info, line);
  Server server(loop, backend, {connections, settings.buffered_bytes});
  server.listen_on(listener.fd());

  bool socket_lost = false;
  Alarm socket_check(loop, [&] {
    socket_lost = listener.is_lost();
    socket_check.set(boot_now() + socket_check_period);
  });
  socket_check.set(boot_now() + socket_check_period);

  bool stopping = false;
  const sigset_t signals = stop_signals();
  const Fd signal_fd(signalfd(-1, &signals, SFD_NONBLOCK | SFD_CLOEXEC));
  const Poller on_signal(loop, signal_fd.get(), UV_READABLE, [&](int) { stopping = true; });

  std::uint64_t watchdog_us = 0;
  const bool watched = sd_watchdog_enabled(0, &watchdog_us) > 0;
  Alarm watchdog(loop, [&] {
    sd_notify(0, "WATCHDOG=1");
    watchdog.set(boot_now() + Micros(watchdog_us / 3));
  });
  if (watched) watchdog.set(boot_now());

  log(Priority::info, format("ready on {}", listener.place()));
  sd_notify(0, "READY=1");
  while (!stopping) {
    server.turn();
    if (!std::exchange(socket_lost, false)) continue;
    server.stop_listening();
    listener.listen_again();
    server.listen_on(listener.fd());
    log(Priority::warning,
        format("the socket {} had been removed, and was made again", listener.path()));
  }
  sd_notify(0, "STOPPING=1");
}

int run_daemon(int argc, char** argv, const std::function<void(std::vector<std::string>)>& body) {
  plug_standard_descriptors();
  // A stop signal that comes during recovery is handled once the loop runs.
  const sigset_t signals = stop_signals();
  sigprocmask(SIG_BLOCK, &signals, nullptr);
  for (const int ignored : {SIGPIPE, SIGHUP, SIGXFSZ}) std::signal(ignored, SIG_IGN);
  return exit_code_of([&] {
    body({argv + 1, argv + argc});
    return 0;
  });
}

}  // namespace nodelock::agent
