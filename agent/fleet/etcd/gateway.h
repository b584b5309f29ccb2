// The bodies of etcd's v3 JSON gateway, written and read in this one place: it ignores a field
// that it does not know, so a misspelt comparison would make a write unconditional.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace nodelock::fleet::gateway {

using Revision = std::int64_t;

struct Query {
  const char* path;
  std::string body;
};

struct Range {
  std::string key;
  std::string end;  ///< empty for the one key
  std::int64_t limit = 0;
  bool keys_only = false;
};

/// Every key that starts with `prefix`.
Range under(const std::string& prefix);

struct Put {
  std::string key;
  std::optional<std::string> value;  ///< empty deletes the key
  std::int64_t lease = 0;
};

/// The key was last changed at this revision; 0 if it does not exist.
struct Unchanged {
  std::string key;
  Revision revision = 0;
};

/// The ranges, all at one revision, which a quorum has confirmed to be the latest.
Query read(const std::vector<Range>& ranges);
/// Makes the changes if all the conditions hold, and else reads the ranges.
Query compare_and_swap(const std::vector<Unchanged>& conditions, const std::vector<Put>& changes,
                       const std::vector<Range>& otherwise);
Query watch(const Range& range, Revision after, bool only_deletions);
Query grant_lease(std::int64_t seconds);
Query renew_lease(std::int64_t lease);
Query authenticate(const std::string& user, const std::string& password);
Query list_members();

struct Entry {
  std::string key;
  std::string value;
  Revision revision = 0;
  bool deleted = false;  ///< in a watch's events
};

struct Member {
  std::string id;
  std::vector<std::string> urls;
};

/// Any answer, or one line of a stream. Each query fills its own fields.
struct Answer {
  std::optional<std::string> error;
  int error_code = 0;  ///< gRPC's

  std::string member_id;
  Revision revision = 0;
  bool succeeded = false;
  std::vector<std::vector<Entry>> ranges;
  std::vector<Entry> events;
  std::int64_t lease = 0;  ///< 0 if it is dead
  std::string token;
  std::vector<Member> voters;
};

/// Never throws: what cannot be read is an error in the answer.
Answer parse(std::string_view body);

}  // namespace nodelock::fleet::gateway
