// The tables, their version, and how rows become records.
#pragma once

#include <functional>
#include <optional>
#include <string>

#include "agent/core/lock.h"
#include "agent/local/store/anchor.h"
#include "agent/local/store/database.h"

namespace nodelock::local {

constexpr std::int64_t schema_version = 1;
constexpr std::int64_t page_bytes = 2048;

/// The one row that every commit writes.
struct Head {
  Anchor anchor;
  Token next_token = 1;
  std::int64_t next_seq = 1;
};

/// Returns whether the database has no tables yet. Only reads. Throws SqlFailure if it is damaged
/// or not nodelock's, and Failure(storage) if it is from a newer version.
bool check_schema(Database& database);
void create_schema(Database& database);

std::optional<Head> read_head(Database& database);
void write_head(Database& database, const Head& head);

/// Where the stored locks go as they are read: the record for a name.
using LockSource = std::function<core::Lock&(std::string_view name)>;
void read_locks(Database& database, const LockSource& lock_named);
std::optional<core::Instant> read_oldest_grant(Database& database);
/// A null `hold` or `halt` deletes the row.
void write_hold(Database& database, const std::string& name, Token token, const core::Hold* hold);
void write_halt(Database& database, const std::string& name, const core::Halt* halt);

}  // namespace nodelock::local
