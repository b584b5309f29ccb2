// The tables and their version.
#pragma once

#include <optional>
#include <string>

#include "agent/core/lock.h"
#include "agent/local/store/anchor.h"
#include "agent/local/store/database.h"

namespace nodelock::local {

constexpr std::int64_t schema_version = 2;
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
/// Returns 0 for a database without tables.
std::int64_t version_of(Database& database);
/// Creates the tables, or brings them up to `version`. Call it inside a transaction.
void migrate(Database& database, std::int64_t version = schema_version);
void create_schema(Database& database);

/// Returns what is wrong with the pages or the columns of `table`, or of the whole file.
std::optional<std::string> damage_in(Database& database, std::string_view table = {});

}  // namespace nodelock::local
