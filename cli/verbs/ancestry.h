// The holds of the `nodelock run`s that this process is inside of.
#pragma once

#include <optional>
#include <string>

#include "protocol/client/client.h"

namespace nodelock::cli {

/// Adds a hold to a value of $NODELOCK_HELD, which has a line "TOKEN SOCKET" for each.
std::string held_with(const std::string& held, const std::string& socket, Token token);

struct Inherited {
  HoldInfo hold;
  BootTime sent;
};

/// An ancestor's live hold on `name`. Asks the agent only if some ancestor uses the same one.
std::optional<Inherited> ancestors_hold(Client& client, const std::string& name);

/// The `conflict` for a request that would wait for `hold`, and so for itself.
Failure nesting_conflict(const HoldInfo& hold);

}  // namespace nodelock::cli
