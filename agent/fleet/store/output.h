// What the machines of the core are given, and what they return.
#pragma once

#include "agent/fleet/store/store.h"

namespace nodelock::fleet {

struct Situation {
  BootTime now;
  const Identity& self;
  store::Facts store;
};

struct Output {
  struct Unanswered {
    core::Ticket ticket = 0;
    bool lacks_time = false;
  };
  struct Commit {
    Micros took{};
    std::size_t bytes = 0;
    std::set<std::uint32_t> users;  ///< the ordinary users for whom it was written
  };

  std::vector<store::Outbound> calls;
  std::vector<core::Answer> answers;
  std::vector<Unanswered> unanswered;  ///< these get the store's own words for why it is away
  std::vector<core::Ticket> parked;
  std::vector<core::Change> changes;
  std::vector<Commit> commits;
  std::vector<std::pair<std::string, BootTime>> tidy_at;  ///< when a lock is worth another look
  std::vector<std::string>
      outdated;  ///< locks that must be brought up to date before they are shown
  std::vector<const char*> rarities;  ///< names of rare turns, which the simulation counts
  bool was_refused_a_write = false;
  store::Needs needs;
};

}  // namespace nodelock::fleet
