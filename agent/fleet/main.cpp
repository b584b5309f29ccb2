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
  nodelock-fleetd --kubernetes in-cluster --node "$NODE_NAME"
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

Options::Setter checked(std::string& target, const std::function<void(const std::string&)>& check) {
  return [&target, check](const std::string& path) {
    check(path);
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

void add_urls(std::vector<std::string>& urls, const std::string& list) {
  for (const std::string_view text : split(list, ", ")) {
    std::string url = checked_url(text);
    if (std::find(urls.begin(), urls.end(), url) == urls.end()) urls.push_back(std::move(url));
  }
}

void check_together(const Options& options, const std::vector<std::string>& urls,
                    const Access& access) {
  if (urls.empty())
    throw Failure(Code::invalid,
                  "say where the locks are kept, with --etcd URL or --kubernetes URL, or with such "
                  "a key in the config file");
  try {
    check_key_pair(access);
  } catch (const Failure& failure) {
    throw options.refusal({"etcd-key", "etcd-cert"}, failure.what());
  }
  for (const std::string& url : urls) {
    if (!access.has_tls_files() || !url.starts_with("http://")) continue;
    log(Priority::warning, format("warning: {} is reached without TLS, so the CA and the "
                                  "certificate are not used for it; write https://",
                                  url));
  }
}

void declare_kubernetes(Options& options, kube::ServerSettings& server) {
  options.value("--kubernetes", "URL", "In place of etcd: the API server, or in-cluster",
                [&](const std::string& text) {
                  server.url = lower(text) == "in-cluster" ? lower(text) : checked_url(text);
                });
  options.value("--kubernetes-ca", "FILE", "The CA that signed its certificate",
                checked(server.ca, check_certificates));
  options.value("--kubernetes-token", "FILE", "Holds a bearer token",
                checked(server.token_file, check_token));
  options.value(
      "--namespace", "NAME", "Where the Leases go",
      checked(server.name_space, [](const std::string& name) {
        if (name.empty() || name.size() > 63 ||
            name.find_first_not_of("abcdefghijklmnopqrstuvwxyz0123456789-") != std::string::npos)
          throw Failure(Code::invalid, format("'{}' is not the name of a namespace", name));
      }));
}

/// Refuses the settings of the store that is not in use, and completes those of Kubernetes.
void check_store(const Options& options, kube::ServerSettings& server) {
  const bool is_kubernetes = !server.url.empty();
  for (const std::string_view word :
       split(is_kubernetes ? "etcd etcd-ca etcd-cert etcd-key etcd-credentials prefix"
                           : "kubernetes-ca kubernetes-token namespace",
             " ")) {
    if (const std::string key(word); options.was_given(key))
      throw options.refusal({key.c_str()}, format("{} {} kubernetes", key,
                                                  is_kubernetes ? "does not go with" : "needs"));
  }
  if (server.url == "in-cluster") kube::add_in_cluster(server);
  if (is_kubernetes && server.name_space.empty())
    throw options.refusal({"kubernetes"}, "say where the Leases go, with --namespace NAME");
}

void run(std::vector<std::string> arguments) {
  agent::Settings settings;
  settings.rules.min_ttl = limits::fleet_min_ttl;
  EtcdSettings fleet;
  Millis keep_ended = 5min;
  Access access;
  kube::ServerSettings kubernetes;

  Options options(
      "nodelock-fleetd",
      "Serves locks that a fleet of nodes shares, and keeps them in etcd or in Kubernetes.",
      footer);
  options.repeated("--etcd", "URL,...", "etcd's members",
                   [&](const std::string& list) { add_urls(fleet.urls, list); });
  options.value("--etcd-ca", "FILE", "The CA that signed their certificates",
                checked(access.ca, check_certificates));
  options.value("--etcd-cert", "FILE", "This node's client certificate",
                checked(access.certificate, check_certificates));
  options.text("--etcd-key", "FILE", access.key, "Its private key");
  options.value("--etcd-credentials", "FILE", "Holds USER:PASSWORD",
                checked(access.credentials, read_credentials));
  declare_kubernetes(options, kubernetes);
  options.value("--node", "ID", "This node's id and name (from the machine id and host name)",
                plain_text([&](const std::string& id) { fleet.node = {id, id}; }));
  options.value("--prefix", "KEY", "Where the keys go in etcd (/nodelock/)",
                plain_text([&](const std::string& key) {
                  fleet.prefix = key.ends_with('/') ? key : key + '/';
                }));
  options.duration("--keep-ended", keep_ended, "How long the store remembers how a hold ended (5m)",
                   1s);
  settings.declare(options);
  options.end_config_keys();
  options.parse(std::move(arguments));
  settings.finish(options, "/etc/nodelock/fleet.conf");
  check_store(options, kubernetes);
  if (kubernetes.url.empty()) check_together(options, fleet.urls, access);
  if (fleet.node.id.empty()) fleet.node = this_machine();
  fleet.node.agent = (random_number() >> 2U) | 1U;
  fleet.first_token = settings.first_token;

  agent::Loop loop;
  agent::Listener listener(settings.socket.value_or(fleet_socket), settings.socket_mode);
  std::unique_ptr<Carrier> carrier;
  if (kubernetes.url.empty()) {
    carrier = std::make_unique<EtcdCarrier>(loop, fleet, access);
  } else {
    carrier =
        std::make_unique<KubernetesCarrier>(loop, kubernetes, fleet.node, settings.first_token);
  }
  FleetBackend backend(*carrier, settings.rules, fleet.node, keep_ended);
  agent::serve(loop, listener, backend, settings);
}

}  // namespace
}  // namespace nodelock::fleet

int main(int argc, char** argv) {
  return nodelock::agent::run_daemon(argc, argv, nodelock::fleet::run);
}
