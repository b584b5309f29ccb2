// Keeps a hold alive without ever blocking, and knows until when it is certainly held.
#pragma once

#include <poll.h>

#include <optional>
#include <string>

#include "protocol/client/client.h"

namespace nodelock {

class HoldRenewer {
 public:
  enum class Role : std::uint8_t {
    renew,
    follow,  ///< someone else renews the hold
  };

  /// `hold` is the answer to a request that left at `sent`. It uses the client's connection.
  HoldRenewer(Client& client, HoldInfo hold, BootTime sent, Role role = Role::renew);

  /// Call step() when this is ready, or at wake_at().
  pollfd descriptor() const;
  BootTime wake_at() const;
  void step();

  const HoldInfo& hold() const { return hold_; }
  /// The hold does not end before this, unless it is forced.
  BootTime deadline() const { return deadline_; }
  /// Whatever the agent says, deadline() is from now on no later than `end`.
  void limit_to(BootTime end) { deadline_ = std::min(deadline_, limit_ = end); }
  /// The agent's error that says the hold has ended or is releasing. After it, the renewer only
  /// follows a delayed release.
  const std::optional<Error>& lost() const { return lost_; }
  /// Returns why the deadline has stopped moving.
  std::string trouble() const;

 private:
  void accept(HoldInfo hold, BootTime sent);
  BootTime certain_end(BootTime sent, Millis remaining) const;
  bool is_done() const { return lost_ && lost_->cause != EventKind::releasing; }
  void on_observed(const Incoming& message);
  void on_refresh(const Incoming& message);
  void send_what_is_due();

  Client& client_;
  Role role_;
  HoldInfo hold_;
  BootTime deadline_;
  BootTime limit_ = BootTime::max();
  bool agent_reports_shortening_ =
      true;  ///< an agent of version 0.1 does not tell of a shortened hold
  BootTime refresh_at_;
  BootTime observe_at_;
  BootTime refresh_sent_;
  std::optional<MessageId> refresh_id_;
  std::optional<MessageId> observe_id_;
  std::optional<Error> lost_;
  std::string trouble_;
};

}  // namespace nodelock
