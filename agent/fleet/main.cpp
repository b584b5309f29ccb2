// nodelock-fleetd
#include <systemd/sd-id128.h>

#include <array>
#include <cerrno>

#include "agent/fleet/fleet_backend.h"
#include "agent/server/daemon.h"
#include "protocol/os/system.h"

namespace nodelock::fleet {
namespace {

constexpr const char* footer = R"(Examples:
  nodelock-fleetd --etcd https://etcd1:2379,https://etcd2:2379,https://etcd3:2379 --etcd-ca ca.pem
  nodelock --fleet run migration -- ./migrate

Each option is also a key of the config file, /etc/nodelock/fleet.conf. See nodelock-fleetd(8).

Exit codes:
  0 stopped by a signal   64 bad usage   65 another agent has the socket   78 bad config file)";

/// The machine id itself is meant to stay private, so the node's is derived from it.
core::Node this_machine() {
  constexpr sd_id128_t application{{0x6e, 0x6f, 0x64, 0x65, 0x6c, 0x6f, 0x63, 0x6b, 0x9d, 0x41,
                                    0x27, 0xe3, 0x5a, 0x0c, 0xb8, 0x16}};
  sd_id128_t id{};
  if (const int status = sd_id128_get_machine_app_specific(application, &id); status < 0) {
    throw Failure(Code::config,
                  format("cannot read /etc/machine-id ({}): name this node with --node",
                         errno_text(-status)));
  }
  std::array<char, SD_ID128_STRING_MAX> text{};
  return {sd_id128_to_string(id, text.data()), host_name()};
}

std::string contents_of(const std::string& path) {
  const auto text = read_file(path, limits::config_bytes);
  if (!text) throw Failure(Code::invalid, format("cannot read {}: {}", path, errno_text(errno)));
  return *text;
}

Options::Setter readable(std::string& target) {
  return [&target](const std::string& path) {
    contents_of(path);
    target = path;
  };
}

Options::Setter plain_text(const std::function<void(const std::string&)>& set) {
  return [set](const std::string& text) {
    if (text.empty() || text.size() > limits::name_bytes || has_control(text)) {
      throw Failure(Code::invalid,
                    "it must be 1 to 255 bytes of UTF-8, without control characters");
    }
    set(text);
  };
}

void add_urls(EtcdSettings& etcd, const std::string& list) {
  for (std::string_view url : split(list, ", ")) {
    if ((!url.starts_with("http://") && !url.starts_with("https://")) || url.ends_with("://") ||
        url.find('@') != std::string_view::npos) {
      throw Failure(Code::invalid,
                    "each endpoint is http://HOST:PORT or https://HOST:PORT, without a password");
    }
    while (url.ends_with('/')) url.remove_suffix(1);
    if (std::find(etcd.urls.begin(), etcd.urls.end(), url) == etcd.urls.end())
      etcd.urls.emplace_back(url);
  }
}

void read_credentials(EtcdSettings& etcd, const std::string& path) {
  const std::string text = contents_of(path);
  const auto lines = split(text, "\r\n");
  const std::size_t colon = lines.size() == 1 ? lines[0].find(':') : 0;
  if (colon == 0 || colon == std::string_view::npos || !is_utf8(text)) {
    throw Failure(Code::invalid, format("{} must hold one line, USER:PASSWORD", path));
  }
  etcd.user = lines[0].substr(0, colon);
  etcd.password = lines[0].substr(colon + 1);
}

void run(std::vector<std::string> arguments) {
  agent::Settings settings;
  settings.rules.min_ttl = limits::fleet_min_ttl;
  FleetSettings fleet;
  EtcdSettings& etcd = fleet.etcd;

  Options options("nodelock-fleetd",
                  "Serves locks that a fleet of nodes shares, and keeps them in etcd.", footer);
  options.repeated("--etcd", "URL,...", "etcd's members",
                   [&](const std::string& list) { add_urls(etcd, list); });
  options.value("--etcd-ca", "FILE", "The CA that signed their certificates",
                readable(etcd.tls.ca));
  options.value("--etcd-cert", "FILE", "This node's client certificate",
                readable(etcd.tls.certificate));
  options.value("--etcd-key", "FILE", "Its private key", readable(etcd.tls.key));
  options.value("--etcd-credentials", "FILE", "Holds USER:PASSWORD",
                [&](const std::string& path) { read_credentials(etcd, path); });
  options.value("--node", "ID", "This node's id and name (from the machine id and host name)",
                plain_text([&](const std::string& id) { fleet.node = {id, id}; }));
  options.value("--prefix", "KEY", "Where the keys go in etcd (/nodelock/)",
                plain_text([&](const std::string& key) {
                  fleet.prefix = key.ends_with('/') ? key : key + '/';
                }));
  options.duration("--keep-ended", fleet.keep_ended,
                   "How long etcd remembers how a hold ended (5m)", 1s);
  settings.declare(options);
  options.end_config_keys();
  options.parse(std::move(arguments));
  settings.finish(options, "/etc/nodelock/fleet.conf");
  if (etcd.urls.empty())
    throw Failure(Code::invalid,
                  "say where etcd is, with --etcd URL or 'etcd = URL' in the config file");
  if (fleet.node.id.empty()) fleet.node = this_machine();
  fleet.first_token = settings.first_token;

  agent::Loop loop;
  const agent::Listener listener(settings.socket.value_or(fleet_socket), settings.socket_mode);
  FleetBackend backend(loop, settings.rules, fleet, log);
  agent::serve(loop, listener, backend, settings);
}

}  // namespace
}  // namespace nodelock::fleet

int main(int argc, char** argv) {
  return nodelock::agent::run_daemon(argc, argv, nodelock::fleet::run);
}
