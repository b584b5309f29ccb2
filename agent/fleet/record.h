// What is kept in etcd, under the prefix:
//
//   locks/NAME   a lock's Record, as JSON
//   next-token   the next token, in decimal
//   agents/ID    there, on a lease, while that agent has waiters
#pragma once

#include <string>
#include <vector>

#include "agent/core/lock.h"

namespace nodelock::fleet {

struct Ending {
  core::Change change;
  std::string node;
};

/// An agent's last write, by which it learns whether one that timed out was applied.
struct Mark {
  std::uint64_t agent = 0;
  std::uint64_t write = 0;
  core::Instant at;
};

struct Record {
  core::Lock lock;  ///< observers are not stored
  std::vector<Ending> endings;
  std::vector<Mark> marks;

  bool empty() const { return lock.idle() && endings.empty() && marks.empty(); }
};

std::string encode(const Record& record);
/// The part that decisions change, for telling whether one did.
std::string encode(const core::Lock& lock);
/// An empty text is an empty record. Throws Failure(storage) if it is damaged or too new.
Record decode_record(const std::string& key, const std::string& text);

struct Keys {
  std::string prefix;

  std::string locks() const { return prefix + "locks/"; }
  std::string next_token() const { return prefix + "next-token"; }
  std::string agents() const { return prefix + "agents/"; }
};

}  // namespace nodelock::fleet
