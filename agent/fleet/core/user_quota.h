// Limits what each ordinary user may store through this agent, and how fast.
#pragma once

#include <map>

#include "agent/fleet/record/record_update.h"

namespace nodelock::fleet {

class UserQuota {
 public:
  /// Returns the refusal for a request that is past a limit. A plain release is never refused.
  std::optional<Error> check(const Asked& asked, BootTime now);
  /// `bytes` were written for `uid`.
  void charge(std::uint32_t uid, std::size_t bytes);
  /// A hold was granted, renewed or released.
  void learn(const HoldInfo& hold, BootTime now);
  void forget(std::int64_t uid, Token token);

 private:
  struct Kept {
    std::size_t bytes = 0;
    BootTime ends;
  };
  struct User {
    std::int64_t written = 0;  ///< bytes, less what the time since has made up for
    BootTime as_of;
    std::map<Token, Kept> holds;
    std::size_t stored = 0;
  };

  std::map<std::int64_t, User> users_;
};

}  // namespace nodelock::fleet
