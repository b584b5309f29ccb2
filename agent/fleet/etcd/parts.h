// What the lock calls and the notes of one EtcdStore have in common.
#pragma once

#include "agent/fleet/etcd/fleet_clock.h"
#include "agent/fleet/etcd/keys.h"
#include "agent/fleet/store/store.h"

namespace nodelock::fleet {

struct EtcdSettings {
  std::vector<std::string> urls;
  std::string prefix = "/nodelock/";
  core::Node node;
  Token first_token = 1;
};

struct EtcdParts {
  explicit EtcdParts(const EtcdSettings& settings)
      : node(settings.node), keys{settings.prefix}, cluster(settings.urls) {}

  BootTime now;
  core::Node node;
  Keys keys;
  Cluster cluster;
  Link link{cluster};
  FleetClock clock{cluster, link, keys.next_token()};

  /// The keys of the notes for which no write of this node can still be on its way.
  std::set<std::string> settled_notes;
};

inline store::Reply failure_in(const kv::Reply& reply) {
  if (reply.is_refusal()) return {store::Outcome::refused, reply.fault->error()};
  return {store::Outcome::unknown};
}

}  // namespace nodelock::fleet
