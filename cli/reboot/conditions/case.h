// All that a condition may go by. No condition changes any of it.
#pragma once

#include "cli/reboot/needs/needs.h"

namespace nodelock::reboot {

/// The holds of an attempt.
struct Holds {
  std::string owner;  ///< empty after a boot that the coordinator did not make
  std::string lock;
  Token token = 0;                 ///< of the node's own lock
  std::vector<std::string> slots;  ///< each is stored before it is asked for
  Millis ttl{};

  struct InPass {
    std::set<LockName> granted;
  };
  PassOnly<InPass> pass;

  std::vector<LockName> locks() const {
    if (owner.empty()) return {};
    std::vector<LockName> all{{false, lock}};
    for (const std::string& slot : slots) all.push_back({true, slot});
    return all;
  }
  bool operator==(const Holds&) const = default;
};

/// What the conditions remember from one pass to the next.
struct Conditions {
  std::optional<WallTime> highest_time;  ///< that the wall clock has shown
  std::optional<Stamp> clock_behind_since;
  std::vector<rollout::Look>
      asked_looks;  ///< that the node has given to the groups which go first,
  std::optional<WallTime> asked_for_need;  ///< for the need that arose at this time

  std::string awaited_row;  ///< the id of the node that it waits for, of those that go first

  struct InPass {
    bool has_asked_to_look = false;
    std::optional<Error> cannot_ask_to_look;
  };
  PassOnly<InPass> pass;

  bool operator==(const Conditions&) const = default;
};

struct Case : Situation {
  const Needs& needs;
  const Conditions& conditions;
  std::optional<Need> need;

  // How the attempt stands.
  const Holds* holds = nullptr;  ///< null without an attempt
  std::string owner;             ///< of the open attempt, or else of the last one
  bool stays_halted = false;     ///< its own lock has been resumed only for the jobs
  bool owns_attempt = false;     ///< this pass has begun it
  bool is_down = false;          ///< the node was out of service before this pass
  Micros delay_left = settings.reboot_delay;
  Micros waited{};                      ///< for the locks
  std::optional<Micros> since_renewal;  ///< set during the last look

  /// Only `request --now` cures a node that is out of service without regard for the other nodes.
  bool skips_count() const { return is_down && need && need->urgent; }
};

/// Returns why the work may not begin, or nullopt.
using Objection = std::optional<Verdict>;

}  // namespace nodelock::reboot
