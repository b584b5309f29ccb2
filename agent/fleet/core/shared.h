// What the sessions, scans and notes of one fleet agent have in common.
#pragma once

#include "agent/fleet/etcd/duplicate_check.h"
#include "agent/fleet/etcd/fleet_clock.h"
#include "agent/fleet/etcd/keys.h"
#include "agent/fleet/etcd/lease.h"
#include "agent/fleet/etcd/token_counter.h"

namespace nodelock::fleet {

/// Less than a client's own 5 s, so that it hears why.
constexpr Micros request_timeout = 4s;
/// A waiter rides out an outage this long.
constexpr Micros waiter_timeout = 10s;

struct FleetSettings {
  std::vector<std::string> urls;
  std::string prefix = "/nodelock/";
  core::Node node;
  Millis keep_ended = 5min;
  Token first_token = 1;
};

/// What the agent is to do as the result of some events.
struct Effects {
  std::vector<Outgoing> calls;
  std::vector<CallId> broken_off;
  std::vector<core::Ticket> parked;
  std::vector<core::Answer> answers;
  std::vector<core::Change> changes;
  std::vector<std::string> warnings;
  BootTime wake_at = BootTime::max();
};

/// What one part of the agent needs until its next event.
struct Needs {
  BootTime wake_at = BootTime::max();
  TimePrecision time = TimePrecision::none;
  bool lease = false;

  void add(const Needs& other) {
    *this = {std::min(wake_at, other.wake_at), std::max(time, other.time), lease || other.lease};
  }
};

struct Shared {
  Shared(const core::Rules& rules, const FleetSettings& settings)
      : self{rules, std::make_shared<core::Node>(settings.node), settings.keep_ended},
        keys{settings.prefix},
        cluster(settings.urls),
        duplicates(link, now, keys.challenge(settings.node.id), settings.node.agent),
        tokens(keys.next_token(), settings.first_token) {}

  BootTime now;
  Identity self;
  Keys keys;
  Cluster cluster;
  Link link{cluster};
  FleetClock clock{cluster, link};
  Lease lease{link};
  DuplicateCheck duplicates;
  TokenCounter tokens;
  Call clean_up;  ///< of old notes; nobody waits for it
  std::uint64_t last_write = 0;
  BootTime read_only_until;  ///< etcd has refused a write for good

  Effects effects;
  Stats counters;

  Error unavailable(bool lacks_time) const {
    return {.code = Code::unavailable,
            .message = "no answer from a quorum of etcd: " +
                       (lacks_time ? cluster.trouble_with_time(now) : cluster.trouble())};
  }
};

}  // namespace nodelock::fleet
