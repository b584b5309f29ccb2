// What the sessions and surveys of one fleet agent have in common.
#pragma once

#include <optional>
#include <string>

#include "agent/fleet/draft.h"
#include "agent/fleet/presence.h"
#include "protocol/base/messages.h"

namespace nodelock::fleet {

/// Less than a client's own 5 s, so that it hears why.
constexpr Micros request_patience = 4s;
/// A waiter rides out an outage this long.
constexpr Micros waiter_patience = 10s;

/// The next-token key, as last seen. One write at a time may move it: more would only collide.
struct TokenDesk {
  Token next = 1;
  gateway::Revision revision = 0;
  bool busy = false;
};

struct Shared {
  Identity self;
  Keys keys;
  Etcd etcd;
  FleetClock clock{etcd};
  Presence presence{etcd, keys};
  TokenDesk tokens;
  std::uint64_t last_write = 0;

  // Set anew in each turn.
  BootTime now;
  std::optional<FleetTime> time;

  // Gathered during a turn, for the server.
  core::Outcome outcome;
  std::vector<core::Ticket> parked;
  Stats counters;

  Error unavailable() const {
    return {
        .code = Code::unavailable,
        .message = "no answer from a quorum of etcd: " + (time ? etcd.trouble() : clock.trouble())};
  }
};

}  // namespace nodelock::fleet
