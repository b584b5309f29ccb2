// What is stored for a lock and for a waiter: format 1. Fields are only ever added to it.
#pragma once

#include <string>
#include <vector>

#include "agent/core/lock.h"

namespace nodelock::fleet {

struct Ending {
  core::Change change;
  std::string node;
};

/// Names an agent's last write. After a timeout, the agent looks for it to learn whether the write
/// was applied.
struct WriteId {
  std::uint64_t agent = 0;
  std::uint64_t write = 0;
  core::Instant at;
};

struct Record {
  std::vector<core::Hold> holds;
  std::optional<core::Halt> halt;
  std::vector<Ending> endings;
  std::vector<WriteId> write_ids;

  bool empty() const { return holds.empty() && !halt && endings.empty() && write_ids.empty(); }
  /// The holds and the halt, as the rules take them.
  core::Lock lock() const;
};

std::string encode(const Record& record);
/// An empty text is an empty record. Throws Failure(storage) if it is damaged or too new.
Record decode_record(const std::string& key, const std::string& text);

std::string encode(const core::Waiter& waiter);
/// Returns nullopt if it is damaged.
std::optional<core::Waiter> decode_waiter(const std::string& text);

}  // namespace nodelock::fleet
