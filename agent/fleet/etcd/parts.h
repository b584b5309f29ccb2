// What the lock calls and the notes of one EtcdStore have in common.
#pragma once

#include "agent/fleet/core/store.h"
#include "agent/fleet/etcd/fleet_clock.h"
#include "agent/fleet/etcd/keys.h"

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

  Call clean_up;  ///< of old notes; nobody waits for it
  /// The keys of the notes for which no write of this node can still be on its way.
  std::set<std::string> settled_notes;
};

}  // namespace nodelock::fleet
