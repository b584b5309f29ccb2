// nodelock-fleetlock
#include <systemd/sd-daemon.h>

#include <cerrno>

#include "cli/common/signals.h"
#include "cli/fleetlock/core/slot_request.h"
#include "cli/fleetlock/http_server.h"
#include "cli/fleetlock/listener.h"
#include "cli/rollout/flags/slot_flags.h"
#include "protocol/base/limits.h"
#include "protocol/client/client.h"
#include "protocol/os/system.h"
#include "protocol/program/log.h"

namespace nodelock::fleetlock {
namespace {

constexpr const char* footer = R"(Example:
  nodelock-fleetlock --listen 10.0.0.5:3333 --limit default:1 --limit workers:3 --on-expiry halt

Each option is also a key of the config file, /etc/nodelock/fleetlock.conf. See nodelock-fleetlock(8).

Exit codes:
  0 stopped by a signal   64 bad usage   65 the port is in use   78 bad config file)";

struct Settings {
  std::string address = "127.0.0.1:3333";
  Tls tls;
  rollout::SlotSettings slots{.fleet_socket = fleet_socket};
};

Options::Setter contents(std::string& target) {
  return [&target](const std::string& path) {
    const auto text = read_file(path, limits::config_bytes);
    if (!text) throw Failure(Code::invalid, format("cannot read {}: {}", path, errno_text(errno)));
    if (text->find("-----BEGIN ") == std::string::npos)
      throw Failure(Code::invalid, format("{} is not in PEM", path));
    target = *text;
  };
}

void add_limit(rollout::SlotSettings& slots, const std::string& text) {
  rollout::add_groups(slots.groups, text);
  for (const rollout::Group& group : slots.groups) {
    validate(Status{.name = slots.lock_of(group.name)});
    if (!is_group_name(group.name)) {
      throw Failure(Code::invalid, format("FleetLock allows only letters, digits, dots and hyphens "
                                          "in a group's name, so no node could ask for {}",
                                          group.name));
    }
  }
}

Settings read_settings(std::vector<std::string> arguments) {
  Settings settings;
  Options options("nodelock-fleetlock", "Lets Fedora CoreOS nodes take their turn in a roll-out.",
                  footer);
  options.value("--listen", "ADDRESS:PORT",
                "Listen here, unless systemd passes a socket (127.0.0.1:3333)",
                [&](const std::string& text) {
                  check_address(text);
                  settings.address = text;
                });
  options.repeated(
      "--limit", "GROUP:N", "Serve this group, which has N slots (default:1)",
      [&](const std::string& text) { add_limit(settings.slots, text); },
      Options::EmptyList::refused);
  rollout::declare_slot_terms(options, settings.slots);
  rollout::declare_calendar(options, settings.slots);
  options.value("--tls-cert", "FILE", "Serve HTTPS with this certificate",
                contents(settings.tls.certificate));
  options.value("--tls-key", "FILE", "Its private key", contents(settings.tls.key));
  options.end_config_keys();
  options.parse(std::move(arguments));

  const std::string usual = "/etc/nodelock/fleetlock.conf";
  options.apply_config(options.config_path(usual), options.config_text(usual));
  for (const std::string& warning : options.warnings()) log(Priority::warning, warning);
  if (settings.tls.certificate.empty() != settings.tls.key.empty())
    throw options.refusal({"tls-cert", "tls-key"}, "give both tls-cert and tls-key, or neither");
  if (settings.slots.lock_ttl < limits::fleet_min_ttl)
    throw options.refusal({"lock-ttl"}, "the shortest lock-ttl in a fleet is 10s");
  if (const std::string fault = rollout::zone_fault(options); !fault.empty())
    throw Failure(Code::config, fault);
  if (settings.slots.groups.empty()) settings.slots.groups = {{"default"}};
  return settings;
}

/// Blocks until the fleet agent has answered. Many threads may call it at once.
HttpResponse serve(const rollout::SlotSettings& settings, const Call& call) {
  Client agent(settings.fleet_socket, default_agent_timeout);
  const SlotRequest request = agent.converse(SlotRequest(settings, call, wall_now(), boot_now()));
  for (const std::string& line : request.log())
    log(request.response().status < 500 ? Priority::info : Priority::warning, line);
  return request.response();
}

int run(std::vector<std::string> arguments) {
  const Settings settings = read_settings(std::move(arguments));
  cli::Signals signals{SIGTERM, SIGINT};  // before there are threads, so that they all block these
  const Fd listener = listen_at(settings.address);
  HttpServer server(listener, settings.tls, [&](const HttpRequest& request) {
    return handle(request, settings.slots.groups,
                  [&](const Call& call) { return serve(settings.slots, call); });
  });
  log(Priority::info, format("ready on {}", address_of(listener)));
  sd_notify(0, "READY=1");
  for (pollfd stop{signals.fd(), POLLIN, 0}; !poll_until({&stop, 1}, boot_now() + 1s);)
    server.cut_off_slow_clients();
  return 0;
}

}  // namespace
}  // namespace nodelock::fleetlock

int main(int argc, char** argv) {
  using namespace nodelock;
  plug_standard_descriptors();
  cli::take_over_signals();
  std::signal(SIGHUP, SIG_IGN);
  return exit_code_of([&] { return fleetlock::run({argv + 1, argv + argc}); });
}
