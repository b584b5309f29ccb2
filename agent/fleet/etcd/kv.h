// What the fleet agent asks of etcd, and what etcd replies, as plain data.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "protocol/base/messages.h"

namespace nodelock::fleet::kv {

using Revision = std::int64_t;
using LeaseId = std::int64_t;

struct Range {
  std::string key;
  std::string end;  ///< empty for the one key
  std::int64_t limit = 0;
  bool keys_only = false;
  bool descending = false;  ///< this makes etcd load every key of the range
  Revision revision = 0;    ///< 0 for the latest
  bool newest_first = false;
};

/// Every key that starts with `prefix`. Keys here are UTF-8, which has no byte 0xff.
inline Range under(const std::string& prefix) { return {prefix, prefix + '\xff'}; }

/// The key was last changed at this revision; 0 if it does not exist.
struct Unchanged {
  std::string key;
  Revision revision = 0;
};

/// The key exists, and its value sorts before `bound`.
struct Below {
  std::string key;
  std::string bound;
};

/// The key exists, and has this value.
struct Equal {
  std::string key;
  std::string value;
};

struct Empty {
  std::string key;
  std::string end;
};

using Condition = std::variant<Unchanged, Below, Equal, Empty>;

struct Put {
  std::string key;
  std::string value;
  LeaseId lease = 0;
};

struct Delete {
  std::string key;
  std::string end;
};

using Change = std::variant<Put, Delete>;

/// Makes the changes if all the conditions hold, and else reads the ranges.
struct Swap {
  std::vector<Condition> conditions;
  std::vector<Change> changes;
  std::vector<Range> otherwise;
};

/// The ranges, all at one revision, which a quorum has confirmed to be the latest.
struct Read {
  std::vector<Range> ranges;
};

/// Its first reply has no events, and names the revision after which it sees every change. A watch
/// that starts in the past would be served up to 100 ms late, and could meet a compaction.
struct Watch {
  std::string key;
  std::string end;  ///< as in Range
};

struct GrantLease {
  std::int64_t seconds = 0;
};

struct RenewLease {
  LeaseId lease = 0;
};

struct ListMembers {};

struct GetStatus {};

using Query = std::variant<Read, Swap, Watch, GrantLease, RenewLease, ListMembers, GetStatus>;

struct Entry {
  std::string key;
  std::string value;
  Revision revision = 0;
  LeaseId lease = 0;
  bool deleted = false;  ///< in a watch's events
};

struct Found {
  std::vector<Entry> entries;
  std::int64_t count = 0;  ///< of the whole range, whatever the limit

  Entry first() const { return entries.empty() ? Entry{} : entries.front(); }
};

struct Member {
  std::string id;
  std::vector<std::string> urls;
};

struct Fault {
  enum class Kind : std::uint8_t {
    unknown,  ///< it may have been carried out; another member may do better
    not_now,  ///< it was not carried out, but may be later
    refused,  ///< asking again is of no use; over its quota, etcd may have carried it out even so
  };

  Kind kind = Kind::unknown;
  std::string message;
  Code code = Code::unavailable;  ///< for a client
  bool over_quota = false;
  bool lease_gone = false;
  bool about_certificates = false;
  bool about_password = false;

  Error error() const { return {.code = code, .message = message}; }
};

/// Any reply, or one line of a watch. Each query fills its own fields.
struct Reply {
  std::optional<Fault> fault;
  std::string cluster_id;
  std::string member_id;
  std::optional<WallTime> date;  ///< the member's clock, to the second
  Revision revision = 0;

  bool succeeded = false;
  std::vector<Found> ranges;
  std::vector<Entry> events;
  LeaseId lease = 0;  ///< 0 if it is dead
  std::int64_t lease_seconds = 0;
  std::vector<Member> voters;
  std::optional<std::int64_t> database_bytes;
  std::optional<std::int64_t> quota_bytes;
  std::vector<std::string> warnings;  ///< about the way to etcd

  bool is_refusal() const { return fault && fault->kind == Fault::Kind::refused; }
};

}  // namespace nodelock::fleet::kv
