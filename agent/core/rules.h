// What an admin has configured.
#pragma once

#include <functional>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "protocol/base/limits.h"

namespace nodelock::core {

struct Policy {
  std::optional<Millis> max_hold;
  std::optional<Millis> max_ttl;
  bool admin_excludes = false;  ///< only an admin may take a hold that keeps others out
};

struct Rules {
  Millis default_ttl = limits::default_ttl;
  Millis min_ttl = 1ms;
  Millis max_ttl = limits::default_max_ttl;
  std::size_t max_holds = limits::default_max_holds;
  std::size_t max_bytes = SIZE_MAX / 2;  ///< for holds and waiters
  std::map<std::string, Policy, std::less<>> policies;

  /// Reads "NAME KEY=VALUE…". Throws Failure(invalid).
  void add_policy(std::string_view text);

  /// A line for each policy.
  std::vector<std::string> describe_policies() const;

  const Policy& policy(std::string_view name) const;
  Millis max_ttl_of(std::string_view name) const;
  /// `asked` narrowed by the policy; 0 stands for no limit.
  Millis max_hold_of(std::string_view name, Millis asked) const;
};

}  // namespace nodelock::core
