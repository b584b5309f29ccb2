// The calls to the API server, and its replies, as far as the fleet agent uses them.
#pragma once

#include <map>
#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "protocol/base/time.h"

namespace nodelock::fleet::kube {

using Texts = std::map<std::string, std::string>;

struct Owner {
  std::string node;
  std::string uid;
};

/// The keys of labels and annotations are given without their prefix, `nodelock/`.
struct Lease {
  std::string name;
  std::string uid;
  std::string version;
  Texts labels;
  Texts annotations;
  std::string holder;  ///< only for people
  std::optional<WallTime> renewed;
  std::optional<Owner> owner;
  // What other programs have added, with their whole keys. A write keeps them.
  Texts other_labels;
  Texts other_annotations;

  bool exists() const { return !uid.empty(); }
  std::string annotation(const std::string& key) const {
    const auto found = annotations.find(key);
    return found == annotations.end() ? "" : found->second;
  }
};

struct Get {
  std::string name;
};
struct Create {
  Lease lease;
};
/// It fails unless the uid and the version are still those of `lease`.
struct Replace {
  Lease lease;
};
/// Sets some annotations, whatever the version.
struct Annotate {
  std::string name;
  Texts annotations;
};
struct Delete {
  std::string name;
  std::string uid;
  std::string version;
};
struct Select {
  Texts labels;
  std::string from;  ///< the `next` of the last page
};
/// Watches one Lease, and first shows it as it is. Without a `name`, it shows the changes of the
/// Leases with these `labels`, from a list's `version` on.
struct Follow {
  std::string name;
  Texts labels;
  std::string version;
};
/// The reply has one Lease, with only the uid of the Node.
struct GetNode {
  std::string name;
};

using Query = std::variant<Get, Create, Replace, Annotate, Delete, Select, Follow, GetNode>;

struct Reply {
  int status = 0;  ///< of HTTP; 0 if there was no answer, or a watch has ended
  std::string message;
  std::vector<Lease> leases;
  std::string next;
  std::string version;       ///< of a list, or as far as a watch has come
  bool is_deletion = false;  ///< from a watch
  std::optional<WallTime> date;
  Millis retry_after{};

  bool is_good() const { return status / 100 == 2; }
  bool is_missing() const { return status == 404; }
  /// Returns whether a write has found another version than it named, or none.
  bool is_conflict() const { return status == 409 || is_missing(); }
};

using CallId = std::uint64_t;

struct Outgoing {
  CallId id = 0;
  Query query;
};

constexpr Millis call_timeout = 3s;

}  // namespace nodelock::fleet::kube
