// Keeps a hold alive without ever blocking.
#pragma once

#include "protocol/client/core/renewal.h"
#include "protocol/client/talker_line.h"
#include "protocol/os/system.h"

namespace nodelock {

class HoldRenewer : public Renewal {
 public:
  /// `hold` is the answer to a request that left at `sent`. It uses the client's connection.
  HoldRenewer(Client& client, HoldInfo hold, BootTime sent, Role role = Role::renew)
      : Renewal(std::move(hold), sent, boot_now(), role), line_(client) {}

  /// Call step() when this is ready, or at wake_at().
  pollfd descriptor() const { return is_over() ? pollfd{-1} : line_.descriptor(); }
  void step() {
    if (!is_over()) line_.step(*this);
  }

 private:
  TalkerLine line_;
};

}  // namespace nodelock
